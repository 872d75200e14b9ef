import { setTimeout as sleep } from 'node:timers/promises';
import { createControlPlaneLease, isForbidden } from '@ebbtide/clusters';
import { atStart, ifAbsent, Namespaces, pathOf, watch } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ANNOTATIONS, homeNamespace, isDeleting, LABELS } from '@ebbtide/sdk';
import { applyManifest } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';

/** The manifest's bindings give us the right to apply the rest of it, a moment later. */
const BINDING_LAG_MS = 5_000;
/** The key that stands for every namespace. */
const ALL = '*';
const POD_SECURITY = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** Accounts' namespaces in the hosting cluster, each with the operator's manifest in it. */
@Injectable()
export class Homes {
  private hasAppliedAll = false;
  private readonly furnished = new Map<string, Promise<void>>();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
  ) {
    if (!hosting.runs(undefined)) return;
    hosting.leadership.controller({
      name: 'homes',
      // The manifest may have changed since the last leader.
      for: atStart(() => ALL),
      // A Cluster may have been created or restored by the operator, in a namespace that no sign-in has prepared.
      watches: [
        watch(
          hosting.clusters,
          ({ metadata }, { previous }) => this.hasAppliedAll && !previous && metadata.namespace,
        ),
      ],
      reconcile: async (key) => void (await (key === ALL ? this.applyAll() : this.furnish(key))),
    });
  }

  /** One namespace at a time, since there may be thousands. */
  private async applyAll(): Promise<void> {
    const { api, namespace } = this.hosting;
    const selection = { labelSelector: `${LABELS.purpose}=home` };
    const homes = this.settings.homeManifest ? (await api.list(Namespaces, selection)).items : [];
    const failures: unknown[] = [];
    for (const home of homes.filter((each) => !isDeleting(each)))
      await this.furnish(home.metadata?.name ?? '').catch((error: unknown) => failures.push(error));
    this.hasAppliedAll = true;
    await createControlPlaneLease(api, namespace);
    if (failures.length > 0) throw failures[0];
  }

  async open(account: string): Promise<void> {
    const name = homeNamespace(account);
    const labels = { [LABELS.purpose]: 'home', ...POD_SECURITY };
    const metadata = { name, labels, annotations: { [ANNOTATIONS.account]: account } };
    await this.hosting.api.apply(Namespaces, { metadata }, 'gateway');
    // It may have been deleted and made again.
    this.furnished.delete(name);
    await this.furnish(name);
  }

  /** Once for each home in the life of this process. */
  furnish(namespace: string): Promise<void> {
    const work =
      this.furnished.get(namespace) ??
      this.apply(namespace).catch((error: unknown) => {
        this.furnished.delete(namespace);
        throw error;
      });
    this.furnished.set(namespace, work);
    return work;
  }

  async stands(name: string): Promise<boolean> {
    const home = await this.hosting.api.get(Namespaces, { name });
    return home !== undefined && !isDeleting(home);
  }

  /** For a home that we have emptied. Resolves to whether it is gone. */
  async remove(name: string): Promise<boolean> {
    const { api } = this.hosting;
    const home = await api.get(Namespaces, { name });
    if (!home) return true;
    if (!isDeleting(home)) await api.delete(Namespaces, { name });
    // There the hosting API server runs alone, with no controller that would finish the deletion.
    else if (this.settings.runtime === 'process')
      await api
        .call('PUT', pathOf(Namespaces, { name }, 'finalize'), { body: { ...home, spec: {} } })
        .catch(ifAbsent);
    return false;
  }

  private async apply(namespace: string): Promise<void> {
    const objects = (this.settings.homeManifest ?? []).map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace },
    }));
    for (const giveUpAt = this.hosting.clock.now() + BINDING_LAG_MS; ; await sleep(100)) {
      try {
        return await applyManifest(this.hosting.api, objects);
      } catch (error) {
        if (!isForbidden(error) || this.hosting.clock.now() > giveUpAt) throw error;
      }
    }
  }
}
