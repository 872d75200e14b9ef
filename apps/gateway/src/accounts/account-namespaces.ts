import { isForbidden } from '@ebbtide/clusters';
import { retrying } from '@ebbtide/concurrency';
import { ifAbsent, Namespaces, pathOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ANNOTATIONS, homeNamespace, isDeleting, LABELS } from '@ebbtide/sdk';
import { applyManifest } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';

/** The manifest's RoleBindings permit us to apply its other objects, but take a moment to have effect. */
const BINDING_LAG_MS = 5_000;
const RETRY_MS = 100;
const POD_SECURITY = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** Manages each account's namespace in the hosting cluster, and applies `EBBTIDE_HOME_MANIFEST` to it. */
@Injectable()
export class AccountNamespaces {
  private readonly applied = new Set<string>();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
  ) {}

  async ensure(account: string): Promise<void> {
    const name = homeNamespace(account);
    const labels = { [LABELS.purpose]: 'home', ...POD_SECURITY };
    const metadata = { name, labels, annotations: { [ANNOTATIONS.account]: account } };
    await this.hosting.api.apply(Namespaces, { metadata }, 'gateway');
    // The namespace may have been deleted and created again since the manifest was applied.
    this.applied.delete(name);
    await this.ensureManifest(name);
  }

  /** Applies the manifest, unless this process has already applied it to the namespace. */
  async ensureManifest(namespace: string): Promise<void> {
    if (this.applied.has(namespace)) return;
    const { api, clock } = this.hosting;
    const objects = (this.settings.homeManifest ?? []).map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace },
    }));
    // The control-plane service gets its rights last, so that no pod starts before the NetworkPolicy and quotas exist.
    const { first = [], last = [] } = Object.groupBy(objects, ({ kind, metadata }) =>
      kind === 'RoleBinding' && metadata.name === 'ebbtide-control-plane' ? 'last' : 'first',
    );
    const giveUpAt = clock.now() + BINDING_LAG_MS;
    await retrying(
      () => applyManifest(api, first).then(() => applyManifest(api, last)),
      (error) => isForbidden(error) && clock.now() <= giveUpAt && RETRY_MS,
    );
    this.applied.add(namespace);
  }

  async exists(name: string): Promise<boolean> {
    const existing = await this.hosting.api.get(Namespaces, { name });
    return existing !== undefined && !isDeleting(existing);
  }

  /** Deletes a namespace that we have already emptied. Resolves to true once it is gone. */
  async remove(name: string): Promise<boolean> {
    const { api } = this.hosting;
    const existing = await api.get(Namespaces, { name });
    if (!existing) return true;
    if (!isDeleting(existing)) await api.delete(Namespaces, { name });
    // In this runtime the hosting cluster has no namespace controller, so we remove the namespace's finalizer.
    else if (this.settings.runtime === 'process')
      await api
        .call('PUT', pathOf(Namespaces, { name }, 'finalize'), { body: { ...existing, spec: {} } })
        .catch(ifAbsent);
    return false;
  }
}
