// A scope in an address: `user` is its owner, and `scope.FIELD` is any other field.

import { field, input } from "./forms.js";
import schema from "./schema.js";

const OTHERS = schema.fields.filter((name) => name !== schema.ownerField);
const paramOf = (name) => (name === schema.ownerField ? "user" : `scope.${name}`);

/** Returns the scope that parameters name, for the API. */
export function whereOf(params) {
  const values = schema.fields.map((name) => [name, params[paramOf(name)]]);
  return Object.fromEntries(values.filter(([, value]) => value));
}

/** Returns the parameters that name a scope. */
export function paramsOf(where) {
  return Object.fromEntries(Object.entries(where).map(([name, value]) => [paramOf(name), value]));
}

/** Returns the scope of a user as a whole. */
export function ownerOf(where) {
  return { [schema.ownerField]: where[schema.ownerField] };
}

/** Returns a scope without some fields. */
export function without(where, ...names) {
  return Object.fromEntries(Object.entries(where).filter(([name]) => !names.includes(name)));
}

/** Returns what an agent with these ids reads, which is never just one session. */
export function recallScope(where) {
  return without(where, schema.sessionField);
}

/** Returns the fields that a write or an agent's run needs, and that a scope lacks. */
export function missingFields(where) {
  return schema.requiredFields.filter((name) => !Object.hasOwn(where, name));
}

/** Returns a box for each scope field but the owner. */
export function narrowingFields(params) {
  return OTHERS.map((name) => field(name, input(paramOf(name), params)));
}
