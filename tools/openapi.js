// Writes docs/openapi.json from the gateway's controllers and the types that they take and return.
// With `--check`, it only fails if the file is stale.
import * as fs from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from './checkout.js';
import { Schemas } from './openapi-schemas.js';

const FILE = join(ROOT, 'docs/openapi.json');
const METHODS = ['Get', 'Post', 'Put', 'Patch', 'Delete'];
/** @type {Record<string, string>} */
const ADMITS = {
  person: 'It needs a sign-in, and rejects a named token.',
  operator: 'Only the signed-in operator can call it.',
  link: 'It needs the token of a console link.',
  barred: 'An account that is suspended or being deleted can call it too.',
};
/** @type {Record<string, string>} */
const NEEDS = {
  nothing: 'A narrow token can call it, within its scope.',
  view: 'A narrow token needs any role in the cluster.',
  edit: 'A narrow token needs the role edit or admin in the cluster.',
  admin: 'A narrow token needs the role admin in the cluster.',
  creator: 'A narrow token must have created the cluster.',
};

const files = fs
  .globSync('apps/gateway/src/**/*.controller.ts', { cwd: ROOT })
  .map((file) => join(ROOT, file));
const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.base.json'), ts.sys.readFile);
const program = ts.createProgram(
  files,
  ts.convertCompilerOptionsFromJson(config.compilerOptions, ROOT).options,
);
const checker = program.getTypeChecker();
const schemas = new Schemas(checker);

/**
 * @param {ts.HasDecorators} node
 * @param {string} name
 */
function argumentsOf(node, name) {
  const calls = (ts.getDecorators(node) ?? [])
    .map(({ expression }) => expression)
    .filter(ts.isCallExpression);
  return calls.find(({ expression }) => expression.getText() === name)?.arguments;
}

/** @param {ts.Expression | undefined} node */
function valueOf(node) {
  const type = node && checker.getTypeAtLocation(node);
  return type?.isLiteral() ? String(type.value) : '';
}

/**
 * @param {ts.ClassDeclaration} controller
 * @param {ts.MethodDeclaration} handler
 * @param {string} verb
 * @param {string} path
 */
function operationOf(controller, handler, verb, path) {
  const signature = /** @type {ts.Signature} */ (checker.getSignatureFromDeclaration(handler));
  const summary = ts.displayPartsToString(signature.getDocumentationComment(checker)).trim();
  if (!summary) throw new Error(`${verb} ${path} needs a comment, for its summary.`);
  /** @param {string[]} names */
  const typeOfParameter = (...names) => {
    const found = handler.parameters.find((each) => names.some((name) => argumentsOf(each, name)));
    return found && checker.getTypeAtLocation(found);
  };
  const [body, query] = [typeOfParameter('Body'), typeOfParameter('Query')];
  const named = typeOfParameter('Param', 'Named', 'Addressed');
  const parameters = [
    ...[...path.matchAll(/{(\w+)}/g)].map(([, name = '']) => {
      const field = named?.getProperty(name);
      return {
        name,
        in: 'path',
        required: true,
        schema: field ? schemas.ofField(field) : { type: 'string' },
      };
    }),
    ...(query?.getProperties() ?? []).map((field) => ({
      name: field.name,
      in: 'query',
      schema: schemas.ofField(field),
    })),
  ];
  const produces = signature.getJsDocTags().find(({ name }) => name === 'produces')?.text;
  const reply = /** @type {ts.Type} */ (checker.getAwaitedType(signature.getReturnType()));
  const content = produces
    ? { [ts.displayPartsToString(produces).trim()]: {} }
    : { 'application/json': { schema: schemas.of(reply) } };
  const status =
    valueOf(argumentsOf(handler, 'HttpCode')?.[0]) || (verb === 'Post' && !produces ? '201' : '200');
  const isGuarded = argumentsOf(controller, 'UseGuards')?.some((guard) => guard.getText() === 'AccountGuard');
  const declared = (/** @type {string} */ decorator) =>
    valueOf((argumentsOf(handler, decorator) ?? argumentsOf(controller, decorator))?.[0]);
  const callers = [ADMITS[declared('Admits')], NEEDS[declared('Needs')]].filter(Boolean).join(' ');
  return {
    operationId: `${controller.name?.text.replace(/Controller$/, '')}.${handler.name.getText()}`,
    summary,
    description: callers || undefined,
    security: isGuarded ? [{ account: [] }] : [],
    parameters: parameters.length > 0 ? parameters : undefined,
    requestBody: body && { content: { 'application/json': { schema: schemas.of(body) } } },
    responses: {
      [status]: { description: 'The request succeeded.', content },
      default: { $ref: '#/components/responses/Error' },
    },
  };
}

/** @type {Record<string, Record<string, object>>} */
const paths = {};
for (const file of files.sort()) {
  for (const controller of program.getSourceFile(file)?.statements.filter(ts.isClassDeclaration) ?? []) {
    const base = valueOf(argumentsOf(controller, 'Controller')?.[0]);
    for (const handler of controller.members.filter(ts.isMethodDeclaration)) {
      for (const verb of METHODS) {
        const own = argumentsOf(handler, verb);
        if (!own) continue;
        const path = `/${[base, valueOf(own[0])].filter(Boolean).join('/')}`.replace(/:(\w+)/g, '{$1}');
        (paths[path] ??= {})[verb.toLowerCase()] = operationOf(controller, handler, verb, path);
      }
    }
  }
}

const error = schemas.ofExport(
  /** @type {ts.SourceFile} */ (program.getSourceFile(join(ROOT, 'libs/sdk/src/errors.ts'))),
  'ErrorBody',
);
const document = {
  openapi: '3.1.0',
  info: {
    title: 'Ebbtide',
    version: 'v1',
    description:
      "The gateway's HTTP API. The manual describes its limits, and the proxy to each cluster's Kubernetes API.",
  },
  paths: Object.fromEntries(Object.entries(paths).sort(([a], [b]) => (a < b ? -1 : 1))),
  components: {
    securitySchemes: {
      account: { type: 'http', scheme: 'bearer', description: 'The token of a sign-in, or a named token.' },
    },
    responses: {
      Error: {
        description: 'The request was rejected or failed. The message gives the cause.',
        content: {
          'application/json': { schema: { type: 'object', properties: { error }, required: ['error'] } },
        },
      },
    },
    schemas: schemas.named,
  },
};
const text = `${JSON.stringify(document, null, 2)}\n`;
if (!process.argv.includes('--check')) fs.writeFileSync(FILE, text);
else if (fs.readFileSync(FILE, 'utf8') !== text) {
  process.stderr.write('docs/openapi.json is stale. `npm run openapi` writes it again.\n');
  process.exitCode = 1;
}
