import { code, page, prose, table } from './markdown.js';
import { fieldTable, shapeOf } from './schemas.js';

/** @import { Schema } from './schemas.js' */
/** @typedef {{content?: Record<string, {schema?: Schema}>}} Message */
/**
 * @typedef {object} Operation
 * @property {string} summary
 * @property {string} [description]
 * @property {object[]} security
 * @property {{name: string, in: string, schema: Schema}[]} [parameters]
 * @property {Message} [requestBody]
 * @property {Record<string, Message>} responses
 */

/** @param {Message | undefined} message */
function contentOf(message) {
  return Object.entries(message?.content ?? {})
    .map(([type, { schema }]) => (schema ? shapeOf(schema) : code(type)))
    .join(', ');
}

/** @param {{paths: Record<string, Record<string, Operation>>, components: {schemas: Record<string, Schema>}}} document */
export function httpPage({ paths, components }) {
  const routes = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).flatMap(
      ([method, { summary, description = '', security, parameters = [], requestBody, responses }]) => [
        `### ${method.toUpperCase()} ${path}`,
        prose(`${summary} ${description} ${security.length > 0 ? "It needs an account's token." : ''}`),
        table(
          ['Part', 'Type'],
          [
            ...parameters
              .filter((each) => each.in === 'query')
              .map(({ name, schema }) => [code(`?${name}`), shapeOf(schema)]),
            ['Body', contentOf(requestBody)],
            ...Object.entries(responses).map(([status, reply]) => [`Reply, ${status}`, contentOf(reply)]),
          ].filter(([, content]) => content),
        ),
      ],
    ),
  );
  const types = Object.entries(components.schemas).flatMap(([name, schema]) => [
    `### ${name}`,
    prose(schema.description),
    schema.properties ? fieldTable(schema) : shapeOf(schema),
  ]);
  return page('HTTP API', 'docs/openapi.json', [
    "The gateway's routes, as in [openapi.json](../openapi.json). [The API](api.md) has the errors, and the rules that they share. A field with a `?` may be absent.",
    '## Routes',
    ...routes,
    '## Types',
    ...types,
  ]);
}
