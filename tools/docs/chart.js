import { load } from 'js-yaml';
import { code, page, prose, table } from './markdown.js';
import { fieldsOf, shapeOf } from './schemas.js';
import { read } from './sources.js';

/**
 * @param {string} text
 * @returns {Map<string, string>} by the path of each key that starts a line, the comment above it
 */
function commentsOf(text) {
  const comments = new Map();
  let [path, above] = [/** @type {string[]} */ ([]), ''];
  for (const line of text.split('\n')) {
    const [, indent = '', comment, key] = /^( *)(?:# ?(.*)|'?([-\w.]+)'?:)/.exec(line) ?? [];
    if (key) comments.set((path = [...path.slice(0, indent.length / 2), key]).join('.'), above);
    above = comment === undefined ? '' : `${above} ${comment}`;
  }
  return comments;
}

/** @param {import('./schemas.js').Schema} schema */
export function chartPage(schema) {
  const text = read('charts/ebbtide/values.yaml');
  const comments = commentsOf(text);
  /** @type {(value: unknown, path: string) => [string, unknown][]} */
  const flatten = (value, path) => [
    [path, value],
    ...Object.entries(value instanceof Object ? value : {}).flatMap(([key, inner]) =>
      flatten(inner, path ? `${path}.${key}` : key),
    ),
  ];
  const defaults = new Map(flatten(load(text), ''));
  const isGroup = (/** @type {string} */ path) =>
    [...comments.keys()].some((other) => other.startsWith(`${path}.`));
  const rows = fieldsOf(schema)
    .filter(({ path }) =>
      isGroup(path) ? comments.get(path) : comments.has(path) || path.startsWith('settings.'),
    )
    .map(({ path, field }) => [
      code(path),
      isGroup(path) ? '' : shapeOf(field),
      isGroup(path) ? '' : code(JSON.stringify(defaults.get(path))),
      prose(comments.get(path)),
    ]);
  return page('Chart values', 'charts/ebbtide/values.yaml and tools/chart', [
    'The values of [the Helm chart](../guides/helm.md). If a value is misspelt or out of range, the install fails with an error that names it. [Settings](../settings.md) describes the values under `settings`.',
    table(['Value', 'Type', 'Default', 'Description'], rows),
  ]);
}
