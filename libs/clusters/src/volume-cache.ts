import type { Informer } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { isHeld, Volumes, type Volume, type VolumeAttachment } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

/** An informer for the Volumes of all clusters, with its indexes. */
@Injectable()
export class VolumeCache {
  readonly informer: Informer<Volume>;
  readonly ofCluster: (clusterId: string) => Volume[];
  readonly ofAccount: (did: string) => Volume[];

  constructor(private readonly hosting: Hosting) {
    this.informer = hosting.watch(Volumes);
    this.ofCluster = this.informer.index(({ spec }) => spec.cluster.id);
    this.ofAccount = this.informer.index(({ spec }) => spec.account);
  }

  /** Returns the attachment only while its node belongs to the volume's own cluster and has not been released. */
  attachmentOf({ spec: { attachment, cluster } }: Volume): VolumeAttachment | undefined {
    const nodeClaim = attachment && this.hosting.nodeClaim(attachment.nodeClaim);
    return nodeClaim?.spec.cluster.id === cluster.id && isHeld(nodeClaim) ? attachment : undefined;
  }
}
