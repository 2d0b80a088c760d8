// Shows the screen that the address names, and keeps the reader's place between screens.

import { conversation, conversations } from "./conversations.js";
import { fill, focusedKey, focusKey, h } from "./dom.js";
import { language, t } from "./i18n.js";
import { item } from "./item.js";
import { categories, items, profile } from "./lists.js";
import { ranking } from "./ranking.js";
import { empty, loaded } from "./regions.js";
import { request } from "./request.js";
import { reviewed, smartFilterScreen, unreviewed } from "./review.js";
import { address, route } from "./route.js";
import { forOneAgent, users, userScreen } from "./users.js";
import { heading, link, tabs } from "./widgets.js";

const MEMORY = {
  users,
  profile: userScreen("profile", forOneAgent(profile)),
  conversations: userScreen("conversations", conversations),
  conversation: userScreen("conversations", conversation),
  items: userScreen("items", items),
  item: userScreen("items", item),
  categories: userScreen("categories", categories),
  request: userScreen("request", forOneAgent(request)),
};
const SMART_FILTER = {
  unreviewed: smartFilterScreen("unreviewed", unreviewed),
  reviewed: smartFilterScreen("reviewed", reviewed),
  ranking: smartFilterScreen("ranking", ranking),
};
const SCREENS = new Map(Object.entries({ ...MEMORY, ...SMART_FILTER }));
const SECTIONS = [
  ["users", t("Users")],
  ["unreviewed", t("Smart filter")],
];

const main = document.querySelector("main");
const places = new Map();
let shown = {};

async function render() {
  const { screen, params } = route();
  const left = { key: focusedKey(), top: scrollY };
  places.set(shown.hash, left);
  // A history entry has a state once it has been shown, so only Back and Forward find one.
  const stays = screen === shown.screen && params.id === shown.id;
  const place =
    (history.state && places.get(location.hash)) || (stays ? left : { ...left, top: 0 });
  history.replaceState("shown", "");
  const mine = (shown = { screen, id: params.id, hash: location.hash });

  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  showHeader(Object.hasOwn(SMART_FILTER, screen) ? "unreviewed" : "users");
  // Without this the page would shrink while it loads, and lose its scroll position.
  main.style.minHeight = `${place.top && place.top + innerHeight}px`;
  fill(main, (SCREENS.get(screen) ?? notFound)(params));
  showTitle();
  scrollTo(0, place.top);

  if (!focusKey(place.key)) focusKey("heading");
  await loaded(main);
  if (shown !== mine) return;
  main.style.minHeight = "";
  if (focusedKey() === "heading") focusKey(place.key);
}

function showHeader(section) {
  const icon = h("img", { src: "inspect/icon.svg", alt: "" });
  fill(
    document.querySelector("header"),
    h("span", { class: "brand" }, icon, "langchain-memu"),
    tabs(t("Sections"), SECTIONS, section),
    h("a", { href: "docs" }, t("API reference")),
  );
}

function showTitle() {
  const parts = [...main.querySelectorAll("h1, [aria-current]")].map((part) => part.textContent);
  document.title = [...parts, "langchain-memu"].join(" · ");
}

function notFound() {
  const advice = link(address("users"), t("Users"));
  return [heading(t("Not found")), empty(t("There is no screen at this address."), advice)];
}

document.documentElement.lang = language;
history.scrollRestoration = "manual";
addEventListener("hashchange", render);
render();
