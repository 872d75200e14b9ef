import { demand } from './facts.js';
import { addSchema } from './schemas.js';

/** @typedef {{content?: Record<string, {schema?: object}>}} Message */
/**
 * @typedef {object} Operation
 * @property {object[]} security
 * @property {{name: string, in: string, required?: boolean, schema: object}[]} [parameters]
 * @property {Message} [requestBody]
 * @property {Record<string, Message>} responses
 */

const WRITTEN = { isWritten: true, isRead: false };
const READ = { isWritten: false, isRead: true };

/**
 * @param {import('./facts.js').Surface} surface
 * @param {{paths: Record<string, Record<string, Operation>>, components: {schemas: Record<string, object>}}} document
 */
export function addRoutes(surface, { paths, components }) {
  /** @type {(place: string, message: Message | undefined, use: typeof READ) => void} */
  const addMessage = (place, message, use) => {
    for (const [type, { schema = {} }] of Object.entries(message?.content ?? {}))
      addSchema(surface, `${place} ${type}`, schema, use);
  };
  for (const [path, operations] of Object.entries(paths)) {
    for (const [method, { security, parameters = [], requestBody, responses }] of Object.entries(
      operations,
    )) {
      const route = `route ${method.toUpperCase()} ${path}`;
      surface.offers[route] = '';
      if (security.length > 0) demand(surface, route, 'a token');
      for (const { name, in: where, required, schema } of parameters) {
        addSchema(surface, `${route} ${where} ${name}`, schema, WRITTEN);
        if (required) demand(surface, route, `needs ${name}`);
      }
      addMessage(`${route} body`, requestBody, WRITTEN);
      for (const [status, reply] of Object.entries(responses)) addMessage(`${route} ${status}`, reply, READ);
    }
  }
  const operations = Object.values(paths).flatMap((each) => Object.values(each));
  const [written, read] = [
    operations.map((each) => each.requestBody),
    operations.map((each) => each.responses),
  ].map((messages) => reachedFrom(messages, components.schemas));
  for (const [name, schema] of Object.entries(components.schemas))
    addSchema(surface, `body ${name}`, schema, {
      isWritten: !!written?.has(name),
      isRead: !!read?.has(name),
    });
}

/** @type {(start: unknown, schemas: Record<string, object>) => Set<string>} */
function reachedFrom(start, schemas) {
  const namesIn = (/** @type {unknown} */ value) =>
    JSON.stringify(value ?? null).match(/(?<=#\/components\/schemas\/)\w+/g) ?? [];
  const reached = new Set(namesIn(start));
  // The loop also visits the names that it adds to the set.
  for (const name of reached) for (const each of namesIn(schemas[name])) reached.add(each);
  return reached;
}
