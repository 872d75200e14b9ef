import { createHash } from 'node:crypto';
import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';
import { InstallationKeys } from '@ebbtide/keys';
import {
  INGRESS_CLASS,
  messageOf,
  standingGrants,
  type Cluster,
  type ClusterNetwork,
  type KubeObject,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { applyGrant, applyManifest, deleteRevokedGrants, nodeLifeWebhook } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import { addOns } from '../bootstrap/add-ons';
import { createDefaults } from '../bootstrap/defaults';
import { removeRetiredAddOns } from '../bootstrap/retired-add-ons';
import { ControlPlaneSettings } from '../settings';
import type { BootstrapAttempt } from './observed';

/** Applies the grants, add-ons and operator's manifest that a tenant cluster needs before it is Ready. It is idempotent. */
@Injectable()
export class Bootstrap {
  private readonly contentDigest: string;

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly log: Log,
    private readonly keys: InstallationKeys,
    private readonly clock: Clock,
  ) {
    // A cluster must have the IngressClass before it is Ready, because an Ingress gets its class only when it is created.
    // A cluster's ranges never change, so the digest can leave them out.
    this.contentDigest = digestOf(
      JSON.stringify([this.addOnsOf(undefined), INGRESS_CLASS, settings.bootstrap]),
    );
  }

  digest({ metadata }: Cluster): string {
    return digestOf(metadata.uid + this.contentDigest);
  }

  /** The parts are applied concurrently, and the failure of one does not stop the others. */
  async attempt(
    api: KubeClient,
    cluster: Cluster,
    last: BootstrapAttempt | undefined,
  ): Promise<BootstrapAttempt> {
    const grants = standingGrants(cluster, this.clock.now());
    const revoking = deleteRevokedGrants(api, grants).then(
      (erased) => ({ erased }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
    const error = await allOf([
      ...grants.map((grant) => applyGrant(api, grant)),
      applyManifest(api, this.addOnsOf(cluster.spec.network)).then(() => createDefaults(api)),
      removeRetiredAddOns(api),
      applyManifest(api, this.settings.bootstrap),
    ]).then(() => undefined, messageOf);
    const revocation = await revoking;
    const cause = error ?? ('error' in revocation ? revocation.error : undefined);
    if (cause)
      this.log.warn({ cluster: cluster.spec.id, error: cause }, 'A bootstrap failed and will be retried');
    return {
      at: this.clock.now(),
      generation: cluster.metadata.generation,
      grants: grants.map(({ id }) => id),
      failures: cause ? (last?.failures ?? 0) + 1 : 0,
      error: error?.slice(0, 1_024),
      revocation: 'error' in revocation ? { error: revocation.error.slice(0, 1_024) } : revocation,
    };
  }

  private addOnsOf(network: ClusterNetwork | undefined): KubeObject[] {
    return [...addOns(this.settings.advertiseAddress, network), nodeLifeWebhook(this.keys.egressCa.cert)];
  }
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
