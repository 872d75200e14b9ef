import { clusterPath, homeNamespace } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { isForApiProxy, parseRoute } from './route';

describe('parseRoute', () => {
  const account = 'did:web:a.test%3A8443';

  it.each([
    ['', '/'],
    ['/', '/'],
    ['?timeout=1s', '/?timeout=1s'],
    ['/api/v1/a%2Fb?watch=1', '/api/v1/a%2Fb?watch=1'],
  ])("reads a cluster's own path followed by %j", (rest, path) => {
    expect(parseRoute(clusterPath(account, 'shop') + rest)).toEqual({
      clusterKey: `${homeNamespace(account)}/shop`,
      path,
    });
  });

  it('names no cluster for a bare Kubernetes path', () => {
    expect(parseRoute('/api/v1')).toEqual({ clusterKey: undefined, path: '/api/v1' });
  });

  it.each(['*', 'http://a.test/api', '/clusters/', '/clusters/a', '/clusters//b', '/clusters/%zz/b'])(
    'refuses %s',
    (url) => {
      expect(parseRoute(url)).toBeUndefined();
    },
  );
});

describe('isForApiProxy', () => {
  it.each([
    ['/clusters/a/b', undefined, true],
    ['/version?timeout=1s', undefined, true],
    ['/apiary', undefined, false],
    ['/healthz', undefined, false],
    ['/healthz', 'Bearer t', true],
    ['/v1/clusters', 'Bearer t', false],
  ])('says of %s with %s: %s', (url, authorization, expected) => {
    expect(isForApiProxy(url, authorization)).toBe(expected);
  });
});
