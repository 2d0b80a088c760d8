// The page's own words, in the browser's language.

import chinese from "./zh.js";

export const language = navigator.language.startsWith("zh") ? "zh-Hans" : "en";

const translations = new Map(language === "en" ? [] : Object.entries(chinese));

/** Translates English text, and fills its `{name}` places. */
export function t(english, values = {}) {
  const text = translations.get(english) ?? english;
  return text.replace(/\{(\w+)\}/g, (place, name) => values[name]?.toLocaleString("en") ?? place);
}
