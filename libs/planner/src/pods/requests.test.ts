import { describe, expect, it } from '@jest/globals';
import { requestsOf } from './requests';

const asks = (cpu: string, more = {}) => ({ name: 'c', resources: { requests: { cpu } }, ...more });
const sidecar = (cpu: string) => asks(cpu, { restartPolicy: 'Always' });

describe('requestsOf', () => {
  it.each<[string, object, number]>([
    ['adds the containers up', { containers: [asks('250m'), asks('1')] }, 1_250],
    ['takes nothing for a container that asks for nothing', { containers: [{ name: 'c' }] }, 0],
    ['takes the largest init container', { initContainers: [asks('2'), asks('3')] }, 3_000],
    ['lets the containers outweigh an init container', { initContainers: [asks('500m')] }, 1_000],
    ['adds a sidecar to the containers', { initContainers: [sidecar('500m')] }, 1_500],
    ['adds a sidecar to a later init container', { initContainers: [sidecar('500m'), asks('2')] }, 2_500],
    ['adds no sidecar to an earlier init container', { initContainers: [asks('2'), sidecar('500m')] }, 2_000],
    ["prefers the pod's own request", { resources: { requests: { cpu: '4' } } }, 4_000],
    [
      "takes the pod's own limit where no container asks",
      { containers: [{ name: 'c' }], resources: { limits: { cpu: '4' } } },
      4_000,
    ],
    ["passes over the pod's own limit where one does", { resources: { limits: { cpu: '4' } } }, 1_000],
    ['adds the overhead', { overhead: { cpu: '100m' } }, 1_100],
  ])('%s', (_, spec, cpu) => {
    expect(requestsOf({ containers: [asks('1')], ...spec })).toMatchObject({ cpu, memory: 0, pods: 1 });
  });

  it('takes a limit for the request only where there is none', () => {
    const resources = { requests: { cpu: '1' }, limits: { cpu: '2', memory: '1Gi' } };
    expect(requestsOf({ containers: [{ name: 'c', resources }] })).toMatchObject({
      cpu: 1_000,
      memory: 2 ** 30,
      pods: 1,
    });
  });

  it('names a quantity that it cannot read', () => {
    expect(() => requestsOf({ containers: [asks('lots')] })).toThrow('"lots" is not a quantity');
  });
});
