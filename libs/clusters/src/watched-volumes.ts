import type { Informer } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { isHeld, Volumes, type Volume, type VolumeAttachment } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';

/** The watched Volumes of every cluster. */
@Injectable()
export class WatchedVolumes {
  readonly informer: Informer<Volume>;
  readonly ofCluster: (clusterId: string) => Volume[];
  readonly ofAccount: (did: string) => Volume[];

  constructor(private readonly hosting: Hosting) {
    this.informer = hosting.watch(Volumes);
    this.ofCluster = this.informer.index(({ spec }) => spec.cluster.id);
    this.ofAccount = this.informer.index(({ spec }) => spec.account);
  }

  /** An attachment counts only while the volume's own cluster holds the node. */
  attachmentOf({ spec: { attachment, cluster } }: Volume): VolumeAttachment | undefined {
    const nodeClaim = attachment && this.hosting.claim(attachment.nodeClaim);
    return nodeClaim?.spec.cluster.id === cluster.id && isHeld(nodeClaim) ? attachment : undefined;
  }
}
