import { Archive } from '@ebbtide/archive';
import { VolumeCache } from '@ebbtide/clusters';
import type { Volume } from '@ebbtide/sdk';
import { countByState, gauge, type OnLeading } from '@ebbtide/service';
import { diskSpaceOf, type DiskSpace, type ServerReport } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { provisionedBytes } from './admission';

/** Exports the metrics of volumes. Only the leader does so, which keeps a sum over replicas correct. */
@Injectable()
export class VolumeMetrics implements OnLeading {
  /** By Volume name, the latest report of each running volume server. */
  private readonly reports = new Map<string, ServerReport>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly volumes: VolumeCache,
    private readonly archive: Archive,
  ) {}

  observe(volume: string, report: ServerReport | undefined): void {
    if (report) this.reports.set(volume, report);
    else this.reports.delete(volume);
  }

  onLeading(): void {
    const all = (): Volume[] => this.volumes.informer.list();
    countByState('volumes', 'Durable volumes', 'state', () => all().map((volume) => this.stateOf(volume)));
    gauge('volume_bytes', "Durable volumes' sizes, and what they take on disk", ['kind'], (set) => {
      set({ kind: 'provisioned' }, provisionedBytes(all()));
      const usedBytes = all().reduce((sum, { status }) => sum + (status.usedBytes ?? 0), 0);
      set({ kind: 'used' }, usedBytes);
    });
    gauge('volumes_stalled', "Volumes that can't be written", [], (set) =>
      set({}, all().filter(({ status }) => status.problem).length),
    );
    gauge('disk_room_ratio', 'The share of a disk that is free above its reserve', ['disk'], async (set) => {
      const backups = await Promise.all([this.archive.space()]).catch(() => []);
      for (const [disk, spaces] of Object.entries({ volumes: this.volumeDisks(), backups }))
        if (spaces.length > 0)
          set({ disk }, Math.max(0, Math.min(...spaces.map(({ room, total }) => room / total))));
    });
  }

  private stateOf(volume: Volume): string {
    if (volume.status.problem) return 'failing';
    if (volume.status.capacity === undefined) return 'refused';
    return this.volumes.attachmentOf(volume) ? 'attached' : 'detached';
  }

  /** The disks that can run out of space. A volume's own disk is omitted if the whole volume fits on it. */
  private volumeDisks(): DiskSpace[] {
    const { runtime, stateDir, diskReserve } = this.settings;
    if (runtime === 'process') return [diskSpaceOf(stateDir, diskReserve)];
    return [...this.reports.values()]
      .filter(({ image, disk }) => !image || image.size - image.usedBytes > disk.room)
      .map(({ disk }) => disk);
  }
}
