import * as fs from 'node:fs';
import ts from 'typescript';
import { ROOT } from '../checkout.js';
import { code, page, prose, table } from './markdown.js';
import { read } from './sources.js';

/** The SDK's classes by name. Only their source has the fields of a reply, and the comments. */
function readClasses() {
  const files = fs.globSync('libs/sdk/src/**/*.ts', { cwd: ROOT });
  const classes = files.flatMap((file) =>
    ts
      .createSourceFile(file, read(file), ts.ScriptTarget.Latest, true)
      .statements.filter(ts.isClassDeclaration),
  );
  return new Map(classes.map((each) => [each.name?.text ?? '', each]));
}

/** @param {import('./sources.js').Sources} sources */
export function natsPage({ COMMANDS, EVENTS, SENDERS }) {
  const classes = readClasses();
  /** @type {(name: string) => ts.PropertyDeclaration[]} */
  const fieldsOf = (name) => {
    const found = classes.get(name);
    const parents =
      found?.heritageClauses?.find(({ token }) => token === ts.SyntaxKind.ExtendsKeyword)?.types ?? [];
    return [
      ...parents.flatMap((parent) => fieldsOf(parent.getText())),
      ...(found?.members.filter(ts.isPropertyDeclaration) ?? []),
    ];
  };
  /** @type {Set<string>} */
  const linked = new Set();
  const link = (/** @type {string} */ name) => (linked.add(name), `[${name}](#${name.toLowerCase()})`);
  const senders = new Map(Object.entries(SENDERS).map(([subject, names]) => [subject, names.join(', ')]));
  const blocks = [
    '[The API](api.md#nats) has the envelope and the rules. Any command can also answer `invalid`, `unavailable` or `internal`. A field with a `?` may be absent.',
    '## Commands',
    table(
      ['Subject', 'Sent by', 'Payload', 'Reply', 'Errors', 'Time-out'],
      Object.entries(COMMANDS).map(([subject, { request, reply, errors, timeoutMs }]) => [
        code(subject),
        senders.get(subject) ?? '',
        link(request.name),
        link(reply.name),
        errors.map(code).join(', '),
        `${timeoutMs / 1_000}s`,
      ]),
    ),
    '## Events',
    table(
      ['Subject', 'Sent by', 'Payload'],
      Object.entries(EVENTS).map(([subject, { name }]) => [
        code(subject),
        senders.get(subject) ?? '',
        link(name),
      ]),
    ),
    '## Payloads',
  ];
  // The loop also visits the names that `link` adds to the set.
  for (const name of linked) {
    const rows = fieldsOf(name).map((field) => {
      const type = field.type?.getText().replace(/\s+/g, ' ') ?? '';
      const [, inner = '', list] = /^(\w+)(\[\])?$/.exec(type) ?? [];
      const comment = ts.getJSDocCommentsAndTags(field).map((each) => ts.getTextOfJSDocComment(each.comment));
      return [
        code(field.name.getText() + (field.questionToken ? '?' : '')),
        classes.has(inner) ? `${list ? 'list of ' : ''}${link(inner)}` : code(type),
        prose(comment.join(' ')),
      ];
    });
    blocks.push(`### ${name}`, table(['Field', 'Type', 'Description'], rows));
  }
  return page('NATS subjects', "the SDK's table of subjects", blocks);
}
