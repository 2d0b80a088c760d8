// Forgetting, after showing everything that would go.

import { post } from "./api.js";
import { formDialog } from "./dialog.js";
import { h } from "./dom.js";
import { t } from "./i18n.js";
import { exchange, itemNotes, pairNotes } from "./records.js";
import { done, empty, fetchPage, listing, notify, region, reload } from "./regions.js";
import { badge, row, section, stored, tags } from "./widgets.js";

const KINDS = [
  { kind: "items", title: t("Items"), show: itemRow },
  { kind: "pairs", title: t("Smart filter answers"), show: (p) => row(exchange(p), pairNotes(p)) },
  { kind: "entries", title: t("Store entries"), show: entryRow },
];

/**
 * Asks before forgetting `selection`, which is the body of `/forget`. `leaveFor` is the address to
 * open afterwards, if this screen is about what goes.
 */
export async function forget(title, selection, leaveFor) {
  const askedAt = location.hash;
  const wantedPages = {};
  const ready = Promise.withResolvers();
  let shownDigests, removed;

  function fetchPages() {
    const fetchKind = (kind) => (part) =>
      post("forget/preview", { ...selection, kind, digest: true, ...part });
    return Promise.all(KINDS.map(({ kind }) => fetchPage(fetchKind(kind), wantedPages[kind])));
  }

  function list({ kind, title, show, page }) {
    function turn(to) {
      wantedPages[kind] = to;
      reload(preview);
    }
    return section(title, listing(page, show, turn, kind));
  }

  const preview = region(async () => {
    shownDigests = undefined;
    const pages = await fetchPages();
    shownDigests = digestsOf(pages);
    ready.resolve();
    const going = KINDS.map((one, place) => ({ ...one, page: pages[place] })).filter(
      ({ page }) => page.total,
    );
    if (!going.length) return empty(t("There is nothing left to forget."));
    const count = ({ title, page }) => badge(t("{title}: {total}", { title, ...page }), "warning");
    return [h("div", { class: "notes" }, tags(selection.where), going.map(count)), going.map(list)];
  });

  const wasForgotten = await formDialog({
    title,
    content: [h("p", {}, t("All of this will be removed. It cannot be undone.")), preview],
    confirm: t("Forget"),
    isDanger: true,
    ready: ready.promise,
    async submit() {
      if (digestsOf(await fetchPages()) !== shownDigests) {
        await reload(preview);
        throw new Error(t("The memory has changed, so nothing was removed. Check the list again."));
      }
      ({ removed } = await post("forget", selection));
    },
  });
  if (!wasForgotten) return;
  const message = t("Forgotten. Records removed: {removed}.", { removed });
  if (!leaveFor || location.hash !== askedAt) return done(message);
  notify(message);
  location.replace(leaveFor);
}

function digestsOf(pages) {
  return pages.map((page) => page.digest).join();
}

function itemRow(item) {
  const restored = (fact) =>
    h("p", { class: "warning" }, t("This would hold again:"), " ", stored(fact.summary));
  return row([stored(item.summary, "p"), item.restores?.map(restored)], itemNotes(item));
}

function entryRow({ namespace, key, value }) {
  return row(stored(JSON.stringify(value), "p"), stored([...namespace, key].join(" / ")));
}
