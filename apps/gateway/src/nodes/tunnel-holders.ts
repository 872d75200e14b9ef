import type { Controller, Requeue } from '@ebbtide/controller-kit';
import type { Hosting } from '@ebbtide/hosting';
import { ANNOTATIONS, type NodeClaim } from '@ebbtide/sdk';
import type { Lane } from '@ebbtide/tunnel';
import { NodeClaimAnnotator } from './node-claim-annotator';

const HOLDER_ANNOTATIONS = { main: ANNOTATIONS.tunnel, bulk: ANNOTATIONS.bulkTunnel };

export function holderOf({ metadata }: NodeClaim, lane: Lane): string | undefined {
  return metadata.annotations?.[HOLDER_ANNOTATIONS[lane]];
}

/**
 * Records in an annotation on each NodeClaim which replica accepted its tunnel last. If another replica overwrites
 * that, this one closes its tunnel. Either the tunnel was dead, or the node reconnects and the annotation is
 * corrected.
 */
export class TunnelHolders {
  /** The tunnels that this replica holds, and whether each one's annotation has named this replica yet. */
  private readonly held = new Map<string, { noted: boolean }>();
  private readonly annotator: NodeClaimAnnotator;
  private readonly controller: Controller;

  constructor(
    private readonly hosting: Hosting,
    private readonly lane: Lane,
    private readonly self: string,
    private readonly cut: (claimUid: string) => void,
  ) {
    this.annotator = new NodeClaimAnnotator(hosting, HOLDER_ANNOTATIONS[lane]);
    this.controller = hosting.onEveryReplica({
      name: 'tunnel-holders',
      for: this.annotator.changesOf(this.held),
      reconcile: (uid) => this.reconcile(uid),
    });
  }

  opened(claimUid: string): void {
    this.held.set(claimUid, { noted: false });
    this.controller.enqueue(claimUid);
  }

  closed(claimUid: string): void {
    this.held.delete(claimUid);
  }

  private async reconcile(uid: string): Promise<Requeue> {
    const [tunnel, claim] = [this.held.get(uid), this.hosting.nodeClaim(uid)];
    if (!tunnel || !claim) return;
    if (holderOf(claim, this.lane) === this.self) return void (tunnel.noted = true);
    // The annotation is absent on the new NodeClaim of an adopted node, which does not mean that the tunnel has
    // moved.
    if (tunnel.noted && holderOf(claim, this.lane)) return void this.cut(uid);
    const later = await this.annotator.write(claim, this.self);
    if (!later) tunnel.noted = true;
    return later;
  }
}
