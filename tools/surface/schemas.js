import { demand } from './facts.js';

/** @import { Surface } from './facts.js' */
/** @typedef {import('../docs/schemas.js').Schema & Record<string, unknown>} Schema */

const BOUNDS = 'minimum maximum minLength maxLength minItems maxItems maxProperties pattern'.split(' ');

/**
 * @param {Surface} surface
 * @param {string} place
 * @param {object} value a JSON Schema
 * @param {{isWritten: boolean, isRead: boolean}} use whether programs write such values, and read them
 */
export function addSchema(surface, place, value, use) {
  const schema = /** @type {Schema} */ (value);
  const { $ref, type, items, additionalProperties: values, properties = {}, required = [] } = schema;
  surface.offers[place] = $ref?.split('/').at(-1) ?? [type ?? []].flat().join(' or ');
  const choices = schema.enum ?? ('const' in schema ? [schema.const] : []);

  for (const each of choices) surface.offers[`${place} may be ${JSON.stringify(each)}`] = '';
  if ('default' in schema) surface.offers[`${place} by default`] = JSON.stringify(schema.default);
  if (use.isWritten) {
    if (choices.length > 0) demand(surface, place, 'one of a list');
    for (const name of BOUNDS.filter((each) => each in schema)) demand(surface, place, name, schema[name]);
    for (const name of required) demand(surface, place, `needs ${name}`);
  }
  if (use.isRead) for (const name of required) surface.offers[`${place}.${name} is always there`] = '';
  for (const [name, field] of Object.entries(properties)) addSchema(surface, `${place}.${name}`, field, use);
  if (items) addSchema(surface, `${place}[]`, items, use);
  if (typeof values === 'object') addSchema(surface, `${place}.*`, values, use);
  for (const [index, each] of (schema.anyOf ?? schema.oneOf ?? []).entries())
    addSchema(surface, `${place} as form ${index + 1}`, each, use);
}
