import type { Certificate } from '@ebbtide/acme';
import { createAuthority, issue } from '@ebbtide/pki';
import { INGRESS_LIMITS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import type { IngressTLS } from 'kubernetes-types/networking/v1';
import { addHosts } from './desired-domains';

const authority = await createAuthority('test');
const pairFor = (host: string) => issue(authority, { commonName: 'test', hosts: [host], usage: 'server' });
const PAIRS = {
  precise: await pairFor('a.shop.test'),
  wildcard: await pairFor('*.shop.test'),
  broken: { cert: 'x', key: 'y' },
};

/** Returns the name of the Secret that each host gets, and the problems. */
function hostsOf(...ingresses: [hosts: string[], tls?: IngressTLS[], namespace?: string][]) {
  const hosts = new Map<string, Certificate | undefined>();
  const tlsSecret = (namespace: string, name: string) => {
    const pair = namespace === 'shop' ? PAIRS[name as keyof typeof PAIRS] : undefined;
    return pair && { data: { 'tls.crt': btoa(pair.cert), 'tls.key': btoa(pair.key) } };
  };
  const problems = ingresses.flatMap(([names, tls, namespace = 'shop']) =>
    addHosts({ metadata: { namespace }, spec: { tls, rules: names.map((host) => ({ host })) } }, hosts, {
      ingressDomain: 'apps.test',
      now: Date.now(),
      tlsSecret,
    }),
  );
  const nameOf = (found?: Certificate) =>
    Object.entries(PAIRS).find(([, { cert }]) => cert === found?.cert)?.[0] ?? null;
  return {
    hosts: Object.fromEntries([...hosts].map(([host, found]) => [host, nameOf(found)])),
    problems: problems.map(({ reason, message }) => `${reason} ${message}`),
  };
}

it('gives each host the Secret that names it, or else one that covers it', () => {
  const tls = [
    { secretName: 'wildcard', hosts: ['*.shop.test'] },
    { secretName: 'precise', hosts: ['a.shop.test'] },
    { hosts: ['shop.test'] },
  ];
  expect(hostsOf([['a.shop.test', 'b.shop.test', '*.shop.test', 'shop.test', ''], tls])).toEqual({
    hosts: {
      'a.shop.test': 'precise',
      'b.shop.test': 'wildcard',
      '*.shop.test': 'wildcard',
      'shop.test': null,
    },
    problems: [],
  });
});

it('takes the first usable certificate of several Ingresses, each from its own namespace', () => {
  const using = (secretName: string, namespace?: string): Parameters<typeof hostsOf>[0] => [
    ['a.shop.test'],
    [{ secretName }],
    namespace,
  ];
  expect(
    hostsOf(using('broken'), using('wildcard', 'other'), using('precise'), using('wildcard'), [
      ['a.shop.test'],
    ]),
  ).toEqual({
    hosts: { 'a.shop.test': 'precise' },
    problems: [
      expect.stringMatching(/^BadCertificate Secret broken is not used for a\.shop\.test\. tls\.crt must be/),
      expect.stringMatching(/^BadCertificate Secret wildcard .* There is no Secret/),
    ],
  });
});

it("refuses the names in the operator's domain", () => {
  expect(hostsOf([['apps.test', 'web.apps.test', '*.apps.test', 'myapps.test']])).toEqual({
    hosts: { 'myapps.test': null },
    problems: Array(3).fill(expect.stringMatching(/^HostNotAllowed .* are generated/)),
  });
});

it('refuses a new host beyond the limit, but not one that the cluster has', () => {
  const names = Array.from({ length: INGRESS_LIMITS.hostsPerCluster }, (_, index) => `h${index}.test`);
  const { hosts, problems } = hostsOf([names], [['more.test', 'h0.test']]);
  expect(Object.keys(hosts)).toEqual(names);
  expect(problems).toEqual([expect.stringMatching(/^HostNotAllowed The host more\.test .* at most 50/)]);
});
