import { setTimeout as sleep } from 'node:timers/promises';
import { ifAbsent, KubeError, Namespaces, pathOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ANNOTATIONS, homeNamespace, isDeleting, LABELS } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';
import { applyManifest } from '../tenant/manifest';

/** The manifest's bindings give us the right to apply the rest of it, a moment later. */
const BINDING_LAG_MS = 5_000;
const POD_SECURITY = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** Accounts' namespaces in the hosting cluster, each with the operator's manifest in it. */
@Injectable()
export class Homes implements OnLeading {
  private readonly furnished = new Map<string, Promise<void>>();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
  ) {}

  /** The manifest may have changed since the last leader. One home at a time, since there may be thousands. */
  onLeading(): void {
    const { hosting } = this;
    if (!this.settings.homeManifest || !hosting.runs(undefined)) return;
    const queue = hosting.leadership.queue('homes', async () => {
      const { items } = await hosting.api.list(Namespaces, { labelSelector: `${LABELS.purpose}=home` });
      const failures: unknown[] = [];
      for (const home of items.filter((each) => !isDeleting(each)))
        await this.furnish(home.metadata?.name ?? '').catch((error: unknown) => failures.push(error));
      if (failures.length > 0) throw failures[0];
      return undefined;
    });
    queue.add('all');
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

  /** A home that is being deleted loses our bindings first, and then all that we would have removed. */
  async clear(namespace: string, remove: () => Promise<unknown>): Promise<void> {
    await remove().catch(async (error: unknown) => {
      const home = isForbidden(error) && (await this.hosting.api.get(Namespaces, { name: namespace }));
      if (!home || !isDeleting(home)) throw error;
    });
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
    for (const giveUpAt = Date.now() + BINDING_LAG_MS; ; await sleep(100)) {
      try {
        return await applyManifest(this.hosting.api, objects);
      } catch (error) {
        if (!isForbidden(error) || Date.now() > giveUpAt) throw error;
      }
    }
  }
}

function isForbidden(error: unknown): boolean {
  return error instanceof KubeError && error.status === 403;
}
