import { code, prose, table } from './markdown.js';

/**
 * @typedef {object} Schema as much of JSON Schema as the pages show
 * @property {string | string[]} [type]
 * @property {string} [$ref]
 * @property {string} [description]
 * @property {unknown} [default]
 * @property {unknown} [const]
 * @property {unknown[]} [enum]
 * @property {number} [minimum]
 * @property {number} [maximum]
 * @property {Schema[]} [anyOf]
 * @property {Schema[]} [oneOf]
 * @property {Schema} [items]
 * @property {string[]} [required]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema | boolean} [additionalProperties]
 */

/**
 * @param {Schema} schema
 * @returns {string}
 */
export function typeOf(schema) {
  const { $ref, items, minimum, maximum, additionalProperties: values, properties } = schema;
  const name = $ref?.split('/').at(-1);
  if (name) return `[${name}](#${name.toLowerCase()})`;
  const choices = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  if (choices) return choices.map((each) => code(each === '' ? '""' : each)).join(', ');
  const either = schema.anyOf ?? schema.oneOf;
  if (either) return [...new Set(either.map(shapeOf))].join(' or ');
  if (items) return `list of ${typeOf(items)}`;
  if (typeof values === 'object' && !properties) return `map of ${typeOf(values)}`;
  const isBound = (/** @type {number | undefined} */ limit) =>
    limit !== undefined && Math.abs(limit) < Number.MAX_SAFE_INTEGER;
  const range = `${isBound(minimum) ? ` from ${minimum}` : ''}${isBound(maximum) ? ` up to ${maximum}` : ''}`;
  return [schema.type ?? 'anything'].flat().join(' or ') + range;
}

/**
 * Like `typeOf`, but it lists an object's fields inline, for a type that has no table of its own.
 * @param {Schema} schema
 * @returns {string}
 */
export function shapeOf(schema) {
  if (schema.items) return `list of ${shapeOf(schema.items)}`;
  const fields = Object.entries(schema.properties ?? {}).map(
    ([name, field]) =>
      `${name}${schema.required?.includes(name) ? '' : '?'}${'const' in field ? `: ${JSON.stringify(field.const)}` : ''}`,
  );
  return fields.length > 0 ? code(`{${fields.join(', ')}}`) : typeOf(schema);
}

/**
 * @param {Schema} schema
 * @returns {{path: string, field: Schema, required: boolean}[]} its fields, at every depth
 */
export function fieldsOf(schema, parent = '') {
  if (schema.items) return fieldsOf(schema.items, `${parent}[]`);
  if (!schema.properties && typeof schema.additionalProperties === 'object')
    return fieldsOf(schema.additionalProperties, `${parent}.*`);
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const path = parent ? `${parent}.${name}` : name;
    return [{ path, field, required: schema.required?.includes(name) ?? false }, ...fieldsOf(field, path)];
  });
}

/** @param {Schema} schema */
export function fieldTable(schema) {
  return table(
    ['Field', 'Type', 'Default', 'Description'],
    fieldsOf(schema).map(({ path, field, required }) => [
      code(required ? path : `${path}?`),
      typeOf(field),
      code(JSON.stringify(field.default)),
      prose(field.description),
    ]),
  );
}
