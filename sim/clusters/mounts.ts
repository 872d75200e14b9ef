import { VolumeCache } from '@ebbtide/clusters';
import { keyOf } from '@ebbtide/controller-kit';
import { DURABLE, EbbtideError, volumeResourceName, type Volume } from '@ebbtide/sdk';
import { NodeVolumeAccess } from '../../apps/gateway/src/volumes/node-access';
import type { Guest } from '../models/guest';
import type { Stored } from '../models/store';
import { isStaying, isTrue, type PodVolumes, type Tenant } from '../models/tenant';
import { world } from '../world';
import { Connection, type Writer } from './disk';
import { anyGateway } from './services';
import { callServer } from './volume-servers';

export const PVC_PROTECTION = 'kubernetes.io/pvc-protection';

const pvcNameOf = ({ spec }: Stored): string | undefined => spec.volumes?.[0].persistentVolumeClaim.claimName;

/** A volume on a node. It goes on writing and reconnecting while its guest runs, even if the kubelet hangs. */
class Mount implements Writer {
  readonly node: string;
  isMounted = false;
  isOver = false;
  private attachment: string | undefined;
  private connection: Connection | undefined;

  constructor(
    private readonly tenant: Tenant,
    readonly guest: Guest,
    readonly handle: string,
  ) {
    this.node = guest.node!.name;
    void this.keepConnected();
  }

  end(): void {
    this.isOver = true;
    this.connection?.close();
    this.tenant.reconcileSoon();
  }

  private async keepConnected(): Promise<void> {
    const { loop, random } = world;
    for (;;) {
      await loop.sleep(random.between(200, 3_000));
      if (this.isOver || !this.guest.running) return;
      // A connection whose answer was lost stays open at the server.
      await this.connect().catch(() => undefined);
    }
  }

  private async connect(): Promise<void> {
    const gateway = anyGateway();
    const [access, cache] = [gateway.part(NodeVolumeAccess), gateway.part(VolumeCache)];
    if (!access || !cache || !world.gateway.upSince) return;
    const { metadata, spec } = this.tenant.cluster;
    const ref = { namespace: metadata.namespace, name: volumeResourceName(spec.id, this.handle) };
    const asked = { nodeClaim: this.guest.boot.claimUid, ref, attachment: this.attachment };
    const verdict = access['checkAttachment'](asked, cache.informer.get(keyOf(ref)));
    if (verdict instanceof EbbtideError) {
      const latest = access['checkAttachment'](asked, world.hosting.store.get('volumes', ref) as Volume);
      if (isFinal(verdict) && isFinal(latest)) this.end();
      return;
    }
    const attachment = (this.attachment ??= verdict.attached.attachment);
    const connection = await callServer(ref.name, verdict.address, async (volume) => {
      const made = new Connection(world.host.disks.get(ref.name)!, this);
      await volume.connect(attachment, () => made as never);
      return made;
    });
    if (this.isOver) return connection.close();
    this.connection = connection;
    this.isMounted = true;
    this.tenant.reconcileSoon();
    // The node gives such a connection up, while the server still holds it.
    const isHalfOpen = world.faults.strikes('half-open connection', this.node);
    await (isHalfOpen ? world.loop.sleep(world.random.between(1_000, 30_000)) : connection.closed);
  }
}

function isFinal(verdict: unknown): boolean {
  return verdict instanceof EbbtideError && ['forbidden', 'not-found'].includes(verdict.code);
}

/** A tenant's kubelets and node agents, as far as they mount volumes. A pod has at most one. */
export class Mounts implements PodVolumes {
  private mounts: Mount[] = [];

  constructor(private readonly tenant: Tenant) {}

  reconcile(): void {
    const { store } = this.tenant;
    for (const guest of world.guests) {
      const node = guest.node?.tenant === this.tenant && store.get('nodes', { name: guest.node.name });
      if (node && guest.sound && isTrue(node, 'Ready')) this.mountOn(guest, node);
    }
    for (const pvc of store.list('persistentvolumeclaims')) {
      const isUsed = store.list('pods').some((pod) => pvcNameOf(pod) === pvc.metadata.name);
      if (pvc.metadata.deletionTimestamp && !isUsed)
        store.patch('persistentvolumeclaims', pvc, { metadata: { finalizers: null } });
    }
  }

  allow(pod: Stored, { metadata: { labels } }: Stored): boolean {
    if (!pvcNameOf(pod)) return true;
    const [term] = this.pvOf(pod)?.spec.nodeAffinity.required.nodeSelectorTerms ?? [];
    const holds = ({ key, operator, values }: Stored): boolean =>
      operator === 'In' ? values.includes(labels[key]) : !(key in labels);
    return term?.matchExpressions.every(holds) ?? false;
  }

  areMounted(pod: Stored): boolean {
    const handle = this.pvOf(pod)?.spec.csi.volumeHandle;
    const isIts = (mount: Mount): boolean => mount.handle === handle && mount.node === pod.spec.nodeName;
    return !pvcNameOf(pod) || this.mounts.some((mount) => isIts(mount) && mount.isMounted && !mount.isOver);
  }

  private mountOn(guest: Guest, node: Stored): void {
    const pods = this.tenant.podsOn(node.metadata.name).filter(isStaying);
    const wanted = new Set<string>(pods.flatMap((pod) => this.pvOf(pod)?.spec.csi.volumeHandle ?? []));
    for (const mount of this.mounts) if (mount.guest === guest && !wanted.has(mount.handle)) mount.end();
    this.mounts = this.mounts.filter(({ isOver }) => !isOver);
    for (const handle of wanted)
      if (!this.mounts.some((mount) => mount.guest === guest && mount.handle === handle))
        this.mounts.push(new Mount(this.tenant, guest, handle));
    const annotations = { [DURABLE.inUseAnnotation]: [...wanted].join(',') || null };
    this.tenant.store.patch('nodes', node, { metadata: { annotations } });
  }

  private pvOf(pod: Stored): Stored | undefined {
    const { store } = this.tenant;
    const pvc = store.get('persistentvolumeclaims', { ...pod.metadata, name: pvcNameOf(pod) });
    return pvc?.status.phase === 'Bound'
      ? store.get('persistentvolumes', { name: pvc.spec.volumeName })
      : undefined;
  }
}
