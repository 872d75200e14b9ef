import { expect, it } from '@jest/globals';
import { INGRESS_LIMITS, type AboutCluster } from '@ebbtide/sdk';
import { jsonBytesOf } from '@ebbtide/service';
import { UrlsController } from './urls.controller';

function urlsWith(path: string) {
  const problems = Array(5).fill(`The older Ingress a/b also has ${path}, and gets its requests.`);
  const routes = Array.from({ length: INGRESS_LIMITS.ingressesPerCluster }, (_, index) => ({
    spec: { ingress: { namespace: 'a', name: `${index}`, createdAt: '' }, hostname: 'a.test', problems },
  }));
  const parts = [{}, { of: () => routes }, { of: () => [] }, { storedOf: () => [] }];
  const controller = new UrlsController(...(parts as ConstructorParameters<typeof UrlsController>));
  return controller.urls({ cluster: { id: 'a' } } as AboutCluster);
}

it.each([
  [5, '/shop'],
  [1, '€'.repeat(INGRESS_LIMITS.pathLength)],
])('lists every address within a NATS message, with %d of its 5 problems', (count, path) => {
  const reply = urlsWith(path);
  expect(jsonBytesOf(reply)).toBeLessThan(2 ** 20);
  expect(reply.urls.map(({ problems }) => problems?.length)).toEqual(
    Array(INGRESS_LIMITS.ingressesPerCluster).fill(count),
  );
});
