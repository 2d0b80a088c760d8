// What is on screen is all in the address's fragment, which the browser sends to no server.

/** Returns the screen's name and parameters. */
export function route() {
  const [, screen, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { screen: screen || "users", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Returns a screen's address. Empty parameters are left out. */
export function address(screen, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${screen}${query && "?"}${query}`;
}

/** Returns the address of this screen with some parameters changed. */
export function here(changes) {
  const { screen, params } = route();
  return address(screen, { ...params, ...changes });
}
