import { readFileSync } from 'node:fs';
import { Ajv, type SchemaObject } from 'ajv';

interface Operation {
  parameters: Record<string, SchemaObject | undefined>;
  body?: SchemaObject;
  /** By status. Null stands for an answer with no body. */
  responses: Record<string, SchemaObject | null | undefined>;
}

const { operations, definitions } = JSON.parse(
  readFileSync(new URL('digitalocean-openapi.json', import.meta.url), 'utf8'),
) as { operations: Record<string, Operation | undefined>; definitions: Record<string, SchemaObject> };

const ajv = new Ajv({ strict: false, unicodeRegExp: false });
const withDefinitions = new Map<SchemaObject, SchemaObject>();

function faultsOf(what: string, schema: SchemaObject, value: unknown): string[] {
  // Ajv keeps what it has compiled by the schema's identity.
  const whole = withDefinitions.get(schema) ?? { ...schema, definitions };
  withDefinitions.set(schema, whole);
  return ajv.validate(whole, value) ? [] : [ajv.errorsText(ajv.errors, { dataVar: what })];
}

/** How a call departs from the specification. Unlike the schemas, this allows no unknown field: it may be a typo. */
export function requestFaults(name: string, parameters: Record<string, string>, body: unknown): string[] {
  const operation = operations[name];
  if (!operation) return [`${name} is not a known operation`];
  const faults = Object.entries(parameters).flatMap(([key, text]) => {
    const schema = operation.parameters[key];
    if (!schema) return [`${key} is not a parameter`];
    return faultsOf(key, schema, schema['type'] === 'integer' ? Number(text) : text);
  });
  if (!operation.body) return body === undefined ? faults : [...faults, 'it takes no body'];
  const fields = ['name', 'names', ...Object.keys(definitions['droplet_create']?.['properties'] as object)];
  const unknown = Object.keys(body ?? {}).filter((key) => !fields.includes(key));
  return [
    ...faults,
    ...faultsOf('body', operation.body, body),
    ...unknown.map((key) => `${key} is not a field`),
  ];
}

export function answerFaults(name: string, status: number, body: unknown): string[] {
  const responses = operations[name]?.responses ?? {};
  const schema = responses[status in responses ? status : 'default'];
  if (schema) return faultsOf(`answer ${status}`, schema, body);
  return body === undefined ? [] : [`answer ${status} must have no body`];
}
