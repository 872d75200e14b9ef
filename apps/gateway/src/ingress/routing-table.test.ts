import type { RouteSpec } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { RoutingTable, type Match } from './routing-table';

let created = 0;

/** A rule is `HOST/PATH SERVICE`, with `=` in front for an exact path. `SERVICE` alone after a space is the default backend. */
function route(id: string, lines: string[], more: Partial<RouteSpec> = {}): RouteSpec {
  const [name = '', namespace = 'default'] = id.split('@');
  const parsed = lines.map((line) => /^(=?)([^/ ]*)(\S*) ?(.*)$/.exec(line)!);
  const defaultService = lines.findIndex((line) => line.startsWith(' '));
  return {
    cluster: { namespace: 'account', name: 'cluster', id: 'id' },
    ingress: { namespace, name, createdAt: new Date(created++ * 1_000).toISOString() },
    hostname: `${name}.apps.test`,
    rules: parsed.flatMap(([, exact, host, path], service) =>
      host || path ? { host: host || undefined, ...(path && { path, exact: exact === '=', service }) } : [],
    ),
    services: parsed.map((match) => ({ name: `${match[4]}:80` })),
    defaultService: defaultService < 0 ? undefined : defaultService,
    ...more,
  };
}

/** The Ingress and the Service that get a request. */
function targetOf(table: RoutingTable, url: string) {
  const [, host = '', path = ''] = /^([^/]*)(.*)$/.exec(url)!;
  const match: Match | undefined = host.endsWith('.apps.test')
    ? table.forGeneratedHost(host, path)
    : table.forOwnHost(host, path);
  return (
    match &&
    `${match.route.ingress.name} ${match.route.services[match.service ?? -1]?.name.split(':')[0] ?? '-'}`
  );
}

function expectRoutes(routes: RouteSpec[], expected: Record<string, string | undefined>) {
  for (const table of [new RoutingTable(routes), new RoutingTable(routes.toReversed())])
    expect(Object.fromEntries(Object.keys(expected).map((url) => [url, targetOf(table, url)]))).toEqual(
      expected,
    );
}

const RESTRICTED = { sourceRanges: ['192.0.2.0/24'] };

describe('an own host', () => {
  it('matches prefixes by element, and prefers the longest path and then an exact one', () => {
    expectRoutes(
      [route('a', ['h/api/ short', 'h/api/v1 long', '=h/api exact', '=h/dir/ dir', 'h/caf%C3%A9 encoded'])],
      {
        'h/api': 'a exact',
        'h/api/': 'a short',
        'h/api/v1/x': 'a long',
        'h/api/v10': 'a short',
        'h/apis': undefined,
        'h/API': undefined,
        'h/dir/': 'a dir',
        'h/dir': undefined,
        'h/café': 'a encoded',
      },
    );
  });

  it('matches a wildcard against one label, unless a rule has the precise host', () => {
    expectRoutes([route('a', ['*.shop.test/ any']), route('b', ['www.shop.test/www precise'])], {
      'x.shop.test/': 'a any',
      'www.shop.test/www': 'b precise',
      'www.shop.test/': undefined,
      'x.y.shop.test/': undefined,
      'shop.test/': undefined,
    });
  });

  it('merges Ingresses of all namespaces, and prefers the older of two that conflict', () => {
    expectRoutes(
      [route('z', ['h/a old', ' fallback']), route('b@other', ['h/a/ new', 'h/a/b deeper', ' later'])],
      {
        'h/a/': 'z old',
        'h/a/b': 'b deeper',
        'h/c': 'z fallback',
      },
    );
  });

  it('uses the rules without a host of the Ingresses that name it', () => {
    expectRoutes([route('a', ['h/a own', '/b hostless']), route('b', ['/c separate', ' fallback'])], {
      'h/b': 'a hostless',
      'h/c': undefined,
    });
  });

  it('goes to the Ingresses that have no host if it has no backend of its own', () => {
    expectRoutes(
      [route('hosts', ['h']), route('b', ['/c web', ' fallback']), route('c', ['other/ x', ' y'])],
      {
        'h/c': 'b web',
        'h/d': 'b fallback',
        'unnamed/c': undefined,
      },
    );
  });

  it('does not pass the paths of a closed Ingress to an open one', () => {
    expectRoutes([route('open', ['h/ web']), route('closed', ['h/admin web'], { closed: true })], {
      'h/admin/x': 'closed web',
      'h/': 'open web',
    });
  });
});

describe('a generated host', () => {
  it("stands for its Ingress's rules without a host, or else for its first host", () => {
    expectRoutes(
      [route('a', ['h/a named', '/b hostless']), route('b', ['one/a first', 'two/b second', ' fallback'])],
      {
        'a.apps.test/a': undefined,
        'a.apps.test/b': 'a hostless',
        'b.apps.test/a': 'b first',
        'b.apps.test/b': 'b fallback',
        'unknown.apps.test/': undefined,
      },
    );
  });

  it("includes the namespace's other Ingresses for that host, and wins a conflict with them", () => {
    const routes = [
      route('old', ['h/ old']),
      route('a', ['h/ web']),
      route('admin', ['h/admin web'], RESTRICTED),
      route('far@other', ['h/far far']),
    ];
    expectRoutes(routes, {
      'a.apps.test/': 'a web',
      'a.apps.test/admin': 'admin web',
      'a.apps.test/far': 'a web',
    });
  });

  it('keeps Ingresses without a host apart, unless one restricts a path of the same Service', () => {
    const routes = [
      route('a', ['/ web']),
      route('b', ['/b web']),
      route('c', ['/c other'], RESTRICTED),
      route('admin', ['/admin web'], RESTRICTED),
    ];
    expectRoutes(routes, {
      'a.apps.test/b': 'a web',
      'a.apps.test/c': 'a web',
      'a.apps.test/admin': 'admin web',
    });
  });

  it('leads to no Service if its Ingress is closed', () => {
    expectRoutes([route('a', ['h/a web'], { closed: true }), route('b', ['h/ web'])], {
      'a.apps.test/': 'a -',
    });
  });
});

it.each([
  ['/admin(/|$)(.*)', ['/admin', '/ADMIN/users'], '/adm'],
  ['/wp-login', ['/wp-login.php'], '/wp-content'],
  ['/users?/.*', ['/user/1', '/users/1'], '/us'],
])(
  "keeps what the restricted path %s was meant to match from a sibling's open rule",
  (path, meant, other) => {
    const rules = [{ host: 'a.test', path, loose: true, service: 0 }];
    const routes = [route('open', ['a.test/ web']), route('shut', ['a.test/ web'], { closed: true, rules })];
    for (const host of ['a.test', 'open.apps.test'])
      expectRoutes(routes, {
        ...Object.fromEntries(meant.map((each) => [host + each, 'shut web'])),
        [host + other]: 'open web',
      });
  },
);
