import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as sdk from '@ebbtide/sdk';
import { PERMISSIONS } from '@ebbtide/service';
import { describe, expect, it } from '@jest/globals';
import ts from 'typescript';
import { ROOT } from '../support/shell';

// Ebbtide's own kinds exist only in the hosting cluster, so the source shows which calls its RBAC must allow. A call
// about a built-in kind may go to a tenant's cluster instead, and is not checked here.

const VERBS = new Map([
  ['create', ['create']],
  ['replace', ['update']],
  ['apply', ['create', 'patch']],
  ['patch', ['patch']],
  ['delete', ['delete']],
  ['deleteUnchanged', ['delete']],
  ['addFinalizer', ['patch']],
  ['removeFinalizer', ['patch']],
]);
const PLURALS = new Map(
  Object.entries<any>(sdk).flatMap(([name, kind]) =>
    kind?.apiVersion?.startsWith(`${sdk.GROUP}/`) ? [[name, kind.plural as string] as const] : [],
  ),
);

/** Each write in a project's source, such as `patch clusters/status`. */
function writesIn(project: string): string[] {
  const writes: string[] = [];
  const visit = (node: ts.Node): void => {
    ts.forEachChild(node, visit);
    if (!ts.isCallExpression(node)) return;
    const verbs = VERBS.get(node.expression.getText().split('.').at(-1)!) ?? [];
    const args = node.arguments.map((each) => each.getText());
    const plural = args.map((each) => PLURALS.get(each)).find(Boolean);
    const parts = new Map([
      ["'status'", ['/status']],
      ['subresource', ['', '/status']],
    ]).get(args.at(-1)!) ?? [''];
    if (plural) writes.push(...verbs.flatMap((verb) => parts.map((part) => `${verb} ${plural}${part}`)));
  };
  for (const file of globSync(join(ROOT, project, 'src/**/*.ts'))) {
    const text = file.endsWith('.test.ts') ? '' : readFileSync(file, 'utf8');
    if (/\bapi\b/.test(text)) visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true));
  }
  return writes;
}

const inLibraries = new Map(
  ['clusters', 'hosting', 'volumes'].map((name) => [`@ebbtide/${name}`, writesIn(`libs/${name}`)]),
);

describe.each(sdk.SERVICES)("the permissions of %s for Ebbtide's kinds", (service) => {
  const own = writesIn(`apps/${service}`);
  const granted = PERMISSIONS[service]
    .filter(({ group }) => group === sdk.GROUP)
    .flatMap(({ resources, verbs }) => resources.flatMap((each) => verbs.map((verb) => `${verb} ${each}`)));

  it('allow each write in its source', () => {
    expect(own).not.toEqual([]);
    expect(own.filter((write) => !granted.includes(write))).toEqual([]);
  });

  it('allow no write that neither it nor one of its libraries makes', () => {
    const { dependencies } = JSON.parse(readFileSync(join(ROOT, `apps/${service}/package.json`), 'utf8'));
    const made = [...own, ...Object.keys(dependencies).flatMap((name) => inLibraries.get(name) ?? [])];
    expect(granted.filter((each) => !/^(get|list|watch) /.test(each) && !made.includes(each))).toEqual([]);
  });
});
