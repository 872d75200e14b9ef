import { describe, expect, it } from '@jest/globals';
import { toMillis, toUnits } from '@ebbtide/sdk';
import * as fc from 'fast-check';
import { GUEST } from './layout';
import { NodeSetup, type Hardware } from './node-setup';

const taints = [{ key: 'team', effect: 'NoSchedule' }];
const shape = { name: 's', cpu: 2, memory: '4Gi', pods: 7, reserved: { cpu: '100m', memory: '1Gi' }, taints };

function kubeletConfig(hardware: Hardware) {
  const identity: any = { node: { shape, address: '10.127.0.1' }, apiServer: {}, kubelet: {} };
  return JSON.parse(
    new NodeSetup('/bundle').kubeletFiles(identity, hardware)[`${GUEST.state}/kubelet.json`]!,
  );
}

describe("the kubelet's configuration", () => {
  it('leaves pods the room that was planned, or all that a smaller guest has', async () => {
    const mebibytes = fc.oneof(fc.integer({ min: 3_000, max: 3_300 }), fc.integer({ min: 256, max: 65_536 }));
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 1, max: 64 }), mebibytes, async (cores, size) => {
        const [cpu, memory] = [cores * 1_000, size * 2 ** 20];
        const { systemReserved, evictionHard } = kubeletConfig({ cpu, memory });
        expect(cpu - toMillis(systemReserved.cpu)).toBe(Math.min(cpu, 1_900));
        expect(memory - toUnits(systemReserved.memory) - toUnits(evictionHard['memory.available'] ?? 0)).toBe(
          Math.min(memory, 3 * 2 ** 30),
        );
      }),
    );
  });

  it("carries the shape's pods and taints, and listens only on the node's address in the cluster", () => {
    expect(kubeletConfig({ cpu: 2_000, memory: 2 ** 32 })).toMatchObject({
      maxPods: 7,
      registerWithTaints: taints,
      address: '10.127.0.1',
    });
  });

  it('lets the kubelet start on cgroup v1, and names the DNS server without a deprecated flag', () => {
    expect(kubeletConfig({ cpu: 2_000, memory: 2 ** 32 })).toMatchObject({
      failCgroupV1: false,
      clusterDNS: ['10.127.255.53'],
    });
  });
});
