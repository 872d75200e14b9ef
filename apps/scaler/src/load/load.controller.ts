import { Pods } from '@ebbtide/controller-kit';
import { Hosting, Tenants } from '@ebbtide/hosting';
import { isFinished, nameOf } from '@ebbtide/pods';
import { allocatable, EbbtideError, isLive, type AboutCluster, type LoadReply } from '@ebbtide/sdk';
import { Handles, truncateToFitReply } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { requestedBy } from './load';

/** These keep the reply within the size limit of a NATS message. */
const SHOWN = { nodes: 100, pods: 25 };

@Controller()
export class LoadController {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  @Handles('ebb.v1.scaler.load')
  load({ cluster: { id, name } }: AboutCluster): LoadReply {
    const pods = this.tenants.get(id)?.watch(Pods);
    if (!pods?.current)
      throw new EbbtideError('unavailable', `The pods of cluster ${name} can't be read now.`);
    const byNode = Map.groupBy(
      pods.list().filter((pod) => !isFinished(pod)),
      ({ spec }) => spec?.nodeName,
    );
    const nodeClaims = this.hosting
      .nodeClaimsOf(id)
      .filter(isLive)
      .sort((a, b) => a.spec.sequence - b.spec.sequence);
    const nodes = nodeClaims.slice(0, SHOWN.nodes).map(({ metadata, spec }) => {
      const own = byNode.get(metadata.name) ?? [];
      const { cpu, memory } = allocatable(spec.shape);
      return {
        node: metadata.name,
        allocatable: { cpu, memory },
        requested: requestedBy(own),
        pods: own.slice(0, SHOWN.pods).map((pod) => ({
          pod: nameOf(pod),
          phase: pod.status?.phase?.slice(0, 20) ?? 'Pending',
          ...requestedBy([pod]),
        })),
        morePods: own.length > SHOWN.pods ? own.length - SHOWN.pods : undefined,
      };
    });
    return { nodes: truncateToFitReply(nodes) };
  }
}
