import { chunkSizes, cut, fuzz, mutatedBytes, mutatedText } from '#fuzz';
import { clusterPath, homeNamespace } from '@ebbtide/sdk';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { parseRoute } from './api-proxy/route';
import { sniff } from './balancing/sniff';

const places = fc.record({
  account: fc.constantFrom(`did:plc:${'a'.repeat(24)}`, 'did:web:a.test', 'did:web:a.test%3A8443'),
  name: fc.constantFrom('a', 'shop', 'clusters'),
});
const TURNS = ['/', '/../', '%2f', '%2e%2e', '%', '?', '/clusters/did:web:b.test/other'];

fuzz(
  "nothing after a cluster's path leads to another cluster",
  fc.tuple(places, mutatedText(fc.constant('api/v1/pods?watch=1'), TURNS)),
  ([{ account, name }, rest]) => {
    const route = parseRoute(`${clusterPath(account, name)}/${rest}`);
    // HTTP lets no line end into a path.
    if (route || !/[\r\n\u2028\u2029]/.test(rest))
      expect(route).toEqual({ clusterKey: `${homeNamespace(account)}/${name}`, path: `/${rest}` });
  },
);

fuzz(
  'a mutated path is refused, or leads to the cluster that it names',
  mutatedText(
    places.map(({ account, name }) => `${clusterPath(account, name)}/api?a=/b`),
    TURNS,
  ),
  (url) => {
    const route = parseRoute(url);
    if (!route) return;
    const [, root, account, name] = url.split('?')[0]!.split('/');
    const isBare = root !== 'clusters' || account === undefined;
    expect(route.clusterKey).toBe(
      isBare ? undefined : `${homeNamespace(decodeURIComponent(account))}/${name}`,
    );
    expect(route.path).toMatch(/^\//);
    expect(url.endsWith(route.path.slice(1))).toBe(true);
  },
  200,
);

function sized(width: number, ...parts: (Uint8Array | number[])[]) {
  const all = Buffer.concat([Buffer.alloc(width), ...parts.map((part) => Buffer.from(part))]);
  all.writeUIntBE(all.length - width, 0, width);
  return all;
}
const some = fc.uint8Array({ maxLength: 12 });
const hosts = fc.constantFrom('a', 'App.Example.com', 'a-1.test.');
const hellos = fc
  .tuple(hosts, some, fc.array(some, { maxLength: 3 }), chunkSizes)
  .map(([host, session, others, sizes]) => {
    const name = [0, 0, ...sized(2, sized(2, [0], sized(2, Buffer.from(host))))];
    const extensions = sized(2, ...others.map((body) => [0, 10, ...sized(2, body)]), name);
    const hello = sized(
      3,
      Buffer.alloc(34, 3),
      sized(1, session),
      sized(2, [19, 1]),
      sized(1, [0]),
      extensions,
    );
    const records = cut(
      Buffer.from([1, ...hello]),
      sizes.map((size) => size + 6),
    );
    return { host, bytes: Buffer.from(records.flatMap((record) => [22, 3, 1, ...sized(2, record)])) };
  });
const heads = fc
  .tuple(hosts, fc.constantFrom('', ':80'), fc.constantFrom('\n', '\r\n'))
  .map(([host, port, end]) => ({
    host,
    bytes: Buffer.from(['GET / HTTP/1.1', 'X-Host: b', `Host: ${host}${port}`, '', ''].join(end)),
  }));
const greetings = fc.oneof(hellos, heads);

fuzz(
  'a greeting names its host once it is whole, whatever follows',
  fc.tuple(greetings, fc.nat()),
  ([{ host, bytes }, at]) => {
    expect(sniff(bytes.subarray(0, at % bytes.length))).toBeUndefined();
    expect(sniff(Buffer.concat([bytes, Buffer.from('host: c\n\n')]))?.host).toBe(
      host.toLowerCase().replace(/\.$/, ''),
    );
  },
);

fuzz(
  'a mutated greeting names a plain host or none, and the same however it is cut',
  fc.tuple(mutatedBytes(greetings.map(({ bytes }) => bytes)), chunkSizes),
  ([bytes, sizes]) => {
    let length = 0;
    const first = cut(bytes, sizes)
      .values()
      .map((chunk) => sniff(bytes.subarray(0, (length += chunk.length))))
      .find(Boolean);
    expect(first).toEqual(sniff(bytes));
    expect(first?.host ?? '').toMatch(/^[-a-z0-9_.]{0,254}$/);
  },
);
