import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { generateKeyPair } from '@ebbtide/pki';
import { clusterPath, ROLES } from '@ebbtide/sdk';
import type { Installation } from '../support/installation';
import type { Person } from '../support/people';
import { eventually, ROOT } from '../support/shell';

const DIGEST = `sha256:${'0'.repeat(64)}`;

/** Each route, with the statuses that another account and a viewer of the cluster get. Both come with a named token. */
const GUARDED: Record<string, [other: number, viewer: number, body?: object]> = {
  'GET /v1/account': [200, 200],
  'DELETE /v1/account': [403, 403],
  'GET /v1/account/association': [200, 200],
  'PUT /v1/account/association': [403, 403],
  'DELETE /v1/account/authorization': [403, 403],
  'GET /v1/account/tokens': [200, 200],
  'POST /v1/account/tokens': [403, 403, { name: 'x' }],
  'DELETE /v1/account/tokens/{token}': [403, 403],
  'GET /v1/account/usage': [200, 200],
  'GET /v1/accounts': [403, 403],
  'PATCH /v1/accounts/{account}': [403, 403, { suspended: true }],
  'POST /v1/apply': [200, 200, { clusters: [{ name: 'ci-x', ttl: '1h' }], dryRun: true }],
  'GET /v1/bidders': [200, 200],
  'PUT /v1/bidders/{account}/vouch': [403, 403],
  'DELETE /v1/bidders/{account}/vouch': [403, 403],
  'GET /v1/defaults': [200, 200],
  'GET /v1/versions': [200, 200],
  'GET /v1/versions/etcd': [403, 403],
  'GET /v1/clusters': [200, 200],
  'POST /v1/clusters': [400, 400, {}],
  'GET /v1/clusters/{name}': [404, 200],
  'PATCH /v1/clusters/{name}': [404, 404, { running: true }],
  'DELETE /v1/clusters/{name}': [404, 404],
  'GET /v1/clusters/{name}/audit': [404, 404],
  'POST /v1/clusters/{name}/backup': [404, 404, { recipient: `age1${'q'.repeat(58)}` }],
  'GET /v1/clusters/{name}/backups': [404, 404],
  'POST /v1/clusters/{name}/backups': [404, 404],
  'GET /v1/clusters/{name}/backups/schedule': [404, 404],
  'POST /v1/clusters/{name}/credential': [404, 200],
  'GET /v1/clusters/{name}/events': [404, 404],
  'GET /v1/clusters/{name}/explain': [404, 200],
  'GET /v1/clusters/{name}/grants': [404, 404],
  'DELETE /v1/clusters/{name}/grants/{grant}': [404, 404],
  'POST /v1/clusters/{name}/image-loads': [
    404,
    404,
    { images: [{ name: 'app:1', digest: DIGEST }], blobs: [{ digest: DIGEST, size: 1 }] },
  ],
  'PUT /v1/clusters/{name}/image-loads/{load}/blobs/{digest}': [400, 400],
  'POST /v1/clusters/{name}/image-loads/{load}/finish': [404, 404],
  'GET /v1/clusters/{name}/images': [404, 200],
  'POST /v1/clusters/{name}/images/delete': [404, 404, { image: 'app:1' }],
  'POST /v1/clusters/{name}/kubeconfig': [404, 404],
  'GET /v1/clusters/{name}/logs': [404, 200],
  'GET /v1/clusters/{name}/logs/{log}': [404, 404],
  'GET /v1/clusters/{name}/nodes': [404, 200],
  'POST /v1/clusters/{name}/restore': [400, 400],
  'POST /v1/clusters/{name}/restore-volume': [
    404,
    404,
    { stored: '20260101T000000000Z-scheduled', namespace: 'default', claim: 'data' },
  ],
  'POST /v1/clusters/{name}/rotate-ca': [404, 404],
  'GET /v1/clusters/{name}/secrets': [404, 404],
  'POST /v1/clusters/{name}/secrets/delete': [404, 404, { path: 'a' }],
  'POST /v1/clusters/{name}/secrets/get': [404, 404, { path: 'a' }],
  'POST /v1/clusters/{name}/secrets/history': [404, 404, { path: 'a' }],
  'POST /v1/clusters/{name}/secrets/rollback': [404, 404, { path: 'a', version: 1 }],
  'POST /v1/clusters/{name}/secrets/set': [404, 404, { path: 'a', entries: [{ key: 'k', base64: 'dg==' }] }],
  'POST /v1/clusters/{name}/shares': [403, 403, { account: 'x.test', role: 'admin' }],
  'DELETE /v1/clusters/{name}/shares/{account}': [404, 404],
  'POST /v1/clusters/{name}/sleep': [404, 404],
  'POST /v1/clusters/{name}/upgrade': [404, 404],
  'GET /v1/clusters/{name}/tide': [404, 200],
  'GET /v1/clusters/{name}/urls': [404, 200],
  'GET /v1/clusters/{name}/volumes': [404, 200],
  'GET /v1/events': [200, 200],
  'GET /v1/failing-clusters': [403, 403],
  'POST /v1/plans': [400, 400, {}],
  'POST /v1/sessions/links': [403, 403],
  'POST /v1/sessions/renewal': [403, 403],
  'GET /v1/shared': [200, 200],
  // Last, since it ends the token.
  'DELETE /v1/sessions/current': [200, 200],
};

/** The scopes of narrow tokens, each of which may call all that those before it may. */
const SCOPES = ['view', 'edit', 'admin', 'creator'] as const;

/** The routes that are open to narrow tokens, by the lowest scope that may call them. All others are closed. */
const NARROW: Record<(typeof SCOPES)[number], string[]> = {
  view: [
    'GET /v1/account',
    'GET /v1/defaults',
    'GET /v1/versions',
    'POST /v1/apply',
    'GET /v1/clusters',
    'POST /v1/clusters',
    'GET /v1/clusters/{name}',
    'POST /v1/clusters/{name}/credential',
    'GET /v1/clusters/{name}/events',
    'GET /v1/clusters/{name}/explain',
    'GET /v1/clusters/{name}/images',
    'POST /v1/clusters/{name}/kubeconfig',
    'GET /v1/clusters/{name}/logs',
    'GET /v1/clusters/{name}/logs/{log}',
    'GET /v1/clusters/{name}/nodes',
    'GET /v1/clusters/{name}/tide',
    'GET /v1/clusters/{name}/urls',
    'GET /v1/clusters/{name}/volumes',
    'GET /v1/events',
    'POST /v1/plans',
    'DELETE /v1/sessions/current',
  ],
  edit: [
    'POST /v1/clusters/{name}/image-loads',
    'PUT /v1/clusters/{name}/image-loads/{load}/blobs/{digest}',
    'POST /v1/clusters/{name}/image-loads/{load}/finish',
    'POST /v1/clusters/{name}/images/delete',
  ],
  admin: [
    'PATCH /v1/clusters/{name}',
    'GET /v1/clusters/{name}/audit',
    'GET /v1/clusters/{name}/backups',
    'POST /v1/clusters/{name}/backups',
    'GET /v1/clusters/{name}/backups/schedule',
    'POST /v1/clusters/{name}/restore-volume',
    'POST /v1/clusters/{name}/rotate-ca',
    'GET /v1/clusters/{name}/secrets',
    'POST /v1/clusters/{name}/secrets/delete',
    'POST /v1/clusters/{name}/secrets/get',
    'POST /v1/clusters/{name}/secrets/history',
    'POST /v1/clusters/{name}/secrets/rollback',
    'POST /v1/clusters/{name}/secrets/set',
    'POST /v1/clusters/{name}/sleep',
    'POST /v1/clusters/{name}/upgrade',
  ],
  creator: ['DELETE /v1/clusters/{name}'],
};

const UID = '00000000-0000-0000-0000-000000000000';

/** The routes that take no account's token, with what each answers to anyone who lacks its own credential. */
const OPEN: Record<string, [status: number, body?: object]> = {
  'GET /oauth-client-metadata.json': [404],
  'POST /v1/logins': [403, { account: `did:plc:${'a'.repeat(24)}` }],
  'GET /v1/logins/callback': [200],
  'POST /v1/logins/finish': [401, { ticket: 'x', query: 'code=1&state=2' }],
  'GET /v1/nodes/bundles/{sha256}': [404],
  'POST /v1/nodes/join': [401, { claimUid: UID, publicKey: generateKeyPair().publicKey }],
  'POST /v1/nodes/log': [401, { claimUid: UID, lines: [] }],
  'POST /v1/nodes/unsupported-architecture': [401, { claimUid: UID, architecture: 'arm64' }],
  'POST /v1/sessions': [403, { account: `did:plc:${'a'.repeat(24)}`, appPassword: 'x' }],
  'POST /xrpc/{procedure}': [401, {}],
};

const IN_SCOPE = 'ci-in-scope';

type Ask = (route: string, token: string, body?: object, name?: string) => ReturnType<Installation['http']>;

interface Cast {
  owner: Person;
  viewer: Person;
  other: Person;
  cluster: string;
}

export async function walkRoutes(stack: Installation, { owner, viewer, other, cluster }: Cast) {
  const { paths } = JSON.parse(readFileSync(join(ROOT, 'docs/openapi.json'), 'utf8'));
  const routes = Object.entries<object>(paths).flatMap(([path, verbs]) =>
    Object.keys(verbs).map((verb) => `${verb.toUpperCase()} ${path}`),
  );
  expect([...Object.keys(GUARDED), ...Object.keys(OPEN)].sort()).toEqual(routes.sort());

  const tokenOf = async (person: Person, name: string, ttl?: string) =>
    (await person.api.createToken({ name, ttl })).token;
  const [expired, revoked] = [await tokenOf(owner, 'expired', '1s'), await tokenOf(owner, 'revoked')];
  const tokens = { other: await tokenOf(other, 'table'), viewer: await tokenOf(viewer, 'table') };
  await owner.api.revokeToken('revoked');
  for (const token of [expired, revoked])
    await eventually(async () =>
      expect((await stack.http('GET', '/v1/clusters', { token })).status).toBe(401),
    );
  const { token: ofCluster } = await owner.api.credential(cluster);

  const ask: Ask = (route, token, body, name = cluster) => {
    const values = {
      name,
      account: owner.did,
      grant: 'owner',
      token: 'x',
      sha256: '0'.repeat(64),
      log: '0'.repeat(32),
      load: '0'.repeat(32),
      digest: DIGEST,
      procedure: 'com.publicdomainrelay.temp.market.submitBid',
    };
    const [method, path] = route.replace(/{(\w+)}/g, (_, key: keyof typeof values) => values[key]).split(' ');
    return stack.http(method!, path!, {
      token,
      body: body ? JSON.stringify(body) : '',
      endless: path === '/v1/events' || path === `/v1/clusters/${IN_SCOPE}/events`,
    });
  };
  const [seen, expected]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const [route, [ofOther, ofViewer, body]] of Object.entries(GUARDED)) {
    const refused = await Promise.all(
      ['', expired, revoked, ofCluster].map(async (token) => (await ask(route, token, body)).status),
    );
    // A route that takes no NAME@OWNER looks only among the caller's own clusters.
    const at = (name: string) => (ofOther === 404 && ofViewer === 200 ? `${name}@${owner.did}` : name);
    const [asOther, asViewer] = [
      await ask(route, tokens.other, body, at(cluster)),
      await ask(route, tokens.viewer, body, at(cluster)),
    ];
    seen[route] = [...refused, asOther.status, asViewer.status];
    expected[route] = [401, 401, 401, 401, ofOther, ofViewer];
    if (!route.includes('{name}')) continue;
    for (const address of [(name: string) => name, (name: string) => `${name}@${owner.did}`]) {
      const text = async (name: string) =>
        JSON.stringify(await ask(route, other.token, body, address(name))).replaceAll(name, 'NAME');
      expect(await text(cluster)).toBe(await text('never-made'));
    }
  }
  for (const [route, [status, body]] of Object.entries(OPEN)) {
    // With a token, a path outside /v1 and /xrpc is a Kubernetes one.
    const callers = route.includes('/oauth') ? [''] : ['', other.token, viewer.token, expired, revoked];
    seen[route] = await Promise.all(callers.map(async (token) => (await ask(route, token, body)).status));
    expected[route] = callers.map(() => status);
  }
  const front = `GET ${clusterPath(owner.did, cluster)}/api`;
  const atFront = ['', owner.token, other.token, viewer.token, expired, revoked];
  seen[front] = await Promise.all(atFront.map(async (token) => (await ask(front, token)).status));
  expected[front] = atFront.map(() => 401);
  expect(seen).toEqual(expected);
  await walkWithNarrowTokens(owner, cluster, ask);
}

/** Calls each route with a token of each scope, for a cluster in its scope and for the owner's other cluster. */
async function walkWithNarrowTokens(owner: Person, outside: string, ask: Ask) {
  const { token: creator } = await owner.api.createToken({ name: 'ci', ownClusters: { maxTtl: '1h' } });
  expect((await ask('POST /v1/clusters', creator, { name: IN_SCOPE, ttl: '1h' })).status).toBe(201);
  await owner.api.updateCluster(IN_SCOPE, { running: false });
  const tokens: string[] = [];
  for (const role of ROLES)
    tokens.push((await owner.api.createToken({ name: role, clusters: [IN_SCOPE], role })).token);
  tokens.push(creator);

  const verdictOf = ({ status, body }: Awaited<ReturnType<Ask>>) => {
    if (status === 403 && body.error.message.startsWith('The narrow token')) return 'refused';
    if (status === 404 && body.error.message.startsWith('You have no cluster')) return 'hidden';
    return [401, 403, 429, 500].includes(status) ? `${status} ${body.error.message}` : 'admitted';
  };
  const [seen, expected]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  const endsSomething = (route: string) => Number(/^DELETE .*({name}|current)$/.test(route));
  for (const route of Object.keys(GUARDED).sort((a, b) => endsSomething(a) - endsSomething(b))) {
    const lowest = SCOPES.findIndex((scope) => NARROW[scope].includes(route));
    for (const [rank, token] of tokens.entries()) {
      const key = `${route} as ${SCOPES[rank]}`;
      // A body is validated after the caller, so an invalid one shows who is admitted, and changes nothing.
      const invalid = /^(GET|DELETE)/.test(route) ? undefined : { unknown: true };
      seen[key] = verdictOf(await ask(route, token, invalid, IN_SCOPE));
      expected[key] = lowest >= 0 && rank >= lowest ? 'admitted' : 'refused';
      if (!route.includes('{name}')) continue;
      for (const suffix of ['', `@${owner.did}`]) {
        const answerFor = (name: string) => ask(route, token, GUARDED[route]![2], name + suffix);
        const [real, absent] = await Promise.all([answerFor(outside), answerFor('never-made')]);
        expect(JSON.stringify(real).replaceAll(outside, 'never-made')).toBe(JSON.stringify(absent));
        seen[`${key}, outside${suffix}`] = verdictOf(real);
        expected[`${key}, outside${suffix}`] = lowest >= 0 ? 'hidden' : 'refused';
      }
    }
  }
  expect(seen).toEqual(expected);
  await eventually(() => expect(owner.api.getCluster(IN_SCOPE)).rejects.toMatchObject({ code: 'not-found' }));
}
