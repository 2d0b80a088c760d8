// Calls to the HTTP API. The token lives in this variable alone, so a reload asks for it again.

import { formDialog } from "./dialog.js";
import { h } from "./dom.js";
import { field } from "./forms.js";
import { t } from "./i18n.js";

export const LONGEST_LIST = 1000;

let token = null;
let asking = null;

/** Posts to a route and returns its reply. A failure throws an error that is fit to show. */
export async function post(route, body) {
  for (;;) {
    const used = token;
    const response = await send(route, body, used);
    if (response.ok) return response.json();
    if (response.status !== 401) throw new Error(await detail(response));
    if (used === token) await (asking ??= askForToken().finally(() => (asking = null)));
  }
}

async function send(route, body, bearer) {
  const headers = { "Content-Type": "application/json" };
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  try {
    return await fetch(`memory/v1/${route}`, request);
  } catch (cause) {
    throw new Error(t("The server did not answer. Check that it is running."), { cause });
  }
}

async function detail(response) {
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const given = isJson && (await response.json()).detail;
  const status = `${response.status} ${response.statusText}`.trim();
  return given || t("The server answered {status}.", { status });
}

async function askForToken() {
  const secret = { type: "password", required: true, autocomplete: "off", pattern: " *[!-~]+ *" };
  const hint = t("The server's MEMU_TOKEN. This page forgets it when closed or reloaded.");
  const given = await formDialog({
    title: t("This server needs its token"),
    content: [
      token && h("p", { class: "error", role: "alert" }, t("That token was refused.")),
      field(t("Token"), h("input", { name: "token", ...secret }), hint),
    ],
    confirm: t("Continue"),
    submit: (values) => (token = values.token.trim()),
  });
  if (!given) throw new Error(t("This server needs its token"));
}
