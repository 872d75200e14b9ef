import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { addCommand } from './cli.js';
import { breaks } from './facts.js';
import { addRoutes } from './http.js';
import { addSchema } from './schemas.js';
import { addExports } from './sdk.js';

function between(add, before, after) {
  const [released, current] = [before, after].map((each) => {
    const surface = { offers: {}, demands: {} };
    add(surface, each);
    return surface;
  });
  return breaks(released, current);
}

describe('a schema', () => {
  const add = (surface, schema) => addSchema(surface, 'spec', schema, { isWritten: true, isRead: false });
  const size = { type: 'integer', maximum: 10, default: 1 };
  const mode = { enum: ['on', 'off'] };
  const schema = (fields = {}, required = []) => ({ properties: { size, mode, ...fields }, required });

  test.each([
    ['an optional field', schema({ more: { type: 'string', maxLength: 3 } })],
    ['an optional object with fields that it needs', schema({ more: schema({}, ['size']) })],
    ['a wider bound', schema({ size: { ...size, maximum: 11 } })],
    ['a choice', schema({ mode: { enum: ['on', 'off', 'auto'] } })],
  ])('may gain %s', (_, after) => expect(between(add, schema(), after)).toEqual([]));

  test.each([
    [schema({}, ['size']), 'spec has a new demand: needs size.'],
    [schema({ size: { ...size, maximum: 9 } }), 'spec.size has a new demand: maximum 9.'],
    [schema({ size: { ...size, minimum: 0 } }), 'spec.size has a new demand: minimum 0.'],
    [schema({ size: { ...size, type: 'string' } }), 'spec.size was `integer`, and is `string`.'],
    [schema({ size: { ...size, default: 2 } }), 'spec.size by default was `1`, and is `2`.'],
    [schema({ mode: { enum: ['on'] } }), 'spec.mode may be "off" is gone.'],
  ])('breaks %#', (after, why) => expect(between(add, schema(), after)).toEqual([why]));
});

describe('a route', () => {
  const message = (name) => ({
    content: { 'application/json': { schema: { $ref: `#/components/schemas/${name}` } } },
  });
  const fields = (...required) => ({ properties: { a: {}, b: {} }, required });
  const document = (Request, Reply, security = []) => ({
    paths: {
      '/x': { post: { security, requestBody: message('Request'), responses: { 200: message('Reply') } } },
    },
    components: { schemas: { Request, Reply } },
  });
  const before = document(fields('a'), fields('a'));

  test('may require fewer fields and return more', () =>
    expect(between(addRoutes, before, document(fields(), fields('a', 'b')))).toEqual([]));

  test('breaks when it requires more fields or returns fewer', () =>
    expect(between(addRoutes, before, document(fields('a', 'b'), fields(), [{}]))).toEqual([
      'body Reply.a is always there is gone.',
      'route POST /x has a new demand: a token.',
      'body Request has a new demand: needs b.',
    ]));
});

describe('a command', () => {
  const add = (surface, command) => addCommand(surface, command, 'ebb');
  const command = () => new Command().argument('<name>').option('-o, --output <file>');

  test('may gain a flag and an optional argument', () =>
    expect(between(add, command(), command().argument('[more]').option('--wait'))).toEqual([]));

  test.each([
    [command().argument('<more>'), 'ebb has a new demand: needs argument 2.'],
    [command().addOption(new Option('--to <x>').makeOptionMandatory()), 'ebb has a new demand: needs --to.'],
    [new Command().argument('<name>').option('--output <file>'), 'ebb -o is gone.'],
  ])('breaks %#', (after, why) => expect(between(add, command(), after)).toEqual([why]));

  test('breaks by another default', () => {
    const [before, after] = ['view', 'edit'].map((role) => new Command().option('--role <role>', '', role));
    expect(between(add, before, after)).toEqual(['ebb --role by default was `"view"`, and is `"edit"`.']);
  });
});

describe('the SDK', () => {
  const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-surface-'));
  afterAll(() => fs.rmSync(folder, { recursive: true }));
  const add = (surface, source) => {
    fs.writeFileSync(join(folder, 'index.ts'), source);
    addExports(surface, join(folder, 'index.ts'), { strict: true, lib: ['lib.es5.d.ts'], types: [] }, [
      'Ask',
    ]);
  };
  const before = `
    export type Phase = 'Up' | 'Down';
    export class Ask { name!: string; private cache?: number }
    export function get(name: string, options?: { wait?: boolean }): number { return 1 }`;

  test('may gain exports, choices and optional inputs, and lose what is private', () => {
    const after = `
      export type Phase = 'Up' | 'Down' | 'Asleep';
      export class Ask { name!: string; more?: number }
      export function get(id: string, options?: { wait?: boolean; more?: 1 }, last?: 1): number { return 1 }
      export const MORE = 1;`;
    expect(between(add, before, after)).toEqual([]);
  });

  test('breaks by what it loses, changes or newly needs', () => {
    const after = `
      export type Phase = 'Up' | 'Off';
      export class Ask { name!: string; more!: number }
      export function get(name: string, options: { wait?: boolean }): string { return '' }`;
    expect(between(add, before, after).sort()).toEqual([
      'sdk Ask has a new demand: needs more.',
      'sdk Phase may be "Down" is gone.',
      'sdk get has a new demand: needs parameter 2.',
      'sdk get returns was `number`, and is `string`.',
    ]);
  });

  test('breaks by a static method, a needed option, or a field of a reply that may be missing', () => {
    const source = (open, option, mark) => `
      export interface BusOptions { url: string; ${option} }
      export class Reply { name${mark}: string }
      export class Bus { private constructor(${option}) {} static ${open}(): void {} }`;
    expect(between(add, source('connect', 'a?: 1', '!'), source('open', 'a: 1', '?')).sort()).toEqual([
      'sdk Bus static.connect is gone.',
      'sdk Bus static.connect returns is gone.',
      'sdk BusOptions has a new demand: needs a.',
      'sdk Reply.name is always there is gone.',
    ]);
  });
});
