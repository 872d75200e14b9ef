import { ifAbsent, watch, type Requeue, type Source } from '@ebbtide/controller-kit';
import type { Hosting } from '@ebbtide/hosting';
import { NodeClaims, rentalUid, type NodeClaim } from '@ebbtide/sdk';

/** Limits the writes that a node can cause by reconnecting or announcing itself repeatedly. */
const WRITE_GAP_MS = 1_000;

/** Writes one annotation on NodeClaims, with a rate limit for each NodeClaim. */
export class NodeClaimAnnotator {
  private readonly writtenAt = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly annotation: string,
  ) {
    hosting.nodeClaims.onChange((claim, { deleted }) => deleted && this.writtenAt.delete(rentalUid(claim)));
  }

  /** Reports changes of the NodeClaims of these connected nodes, since a change may have replaced the annotation. */
  changesOf(connected: ReadonlyMap<string, unknown>): Source<string> {
    return watch(
      this.hosting.nodeClaims,
      (claim, { deleted }) => !deleted && connected.has(rentalUid(claim)) && rentalUid(claim),
    );
  }

  /** If the last write was too recent, writes nothing and returns when to retry. */
  async write(claim: NodeClaim, note: string): Promise<Requeue> {
    const { api, nodeClaims: claims } = this.hosting;
    const at = (this.writtenAt.get(rentalUid(claim)) ?? 0) + WRITE_GAP_MS;
    if (this.hosting.clock.now() < at) return { at };
    this.writtenAt.set(rentalUid(claim), this.hosting.clock.now());
    const metadata = { uid: claim.metadata.uid, annotations: { [this.annotation]: note } };
    const written = await api.patch(NodeClaims, claim.metadata, { metadata }).catch(ifAbsent);
    if (written) claims.observe(written);
    return undefined;
  }
}
