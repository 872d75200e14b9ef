import { useState, type ReactNode } from 'react';
import {
  MAX_KEPT_BACKUPS,
  openBackupRequest,
  type BackupScheduleReport,
  type Cluster,
  type StoredBackup,
} from '@ebbtide/sdk/browser';
import { bytes, clock, counted } from '../format';
import { Confirm } from '../parts/dialog';
import { Card, Named, Table } from '../parts/layout';
import { Loaded, Notice } from '../parts/notice';
import { useQuery } from '../query';
import { call } from '../session/session';
import { useRefreshes } from '../refreshes';
import { Restore } from './restore';
import { SettingsForm, type Setting } from './settings-form';

const SETTINGS: Record<string, Setting> = {
  every: {
    label: 'Back up every',
    hint: 'From 1m, such as 24h, or 0 for never.',
    placeholder: "the operator's default",
    of: ({ spec }) => spec.backups?.every,
  },
  keep: {
    label: 'Backups kept',
    hint: `1 to ${MAX_KEPT_BACKUPS}. A lower number removes older backups once the next is stored.`,
    placeholder: "the operator's default",
    isNumber: true,
    of: ({ spec }) => spec.backups?.keep,
  },
};

export function Backups({ cluster }: { cluster: Cluster }): ReactNode {
  const { name, generation } = cluster.metadata;
  const condition = cluster.status.conditions?.find(({ type }) => type === 'BackedUp');
  const version = `${condition?.message ?? ''} ${useRefreshes(30_000)}`;
  const stored = useQuery((client) => client.listBackups(name), version);
  const schedule = useQuery((client) => client.getBackupSchedule(name), generation);
  const [opened, setOpened] = useState<StoredBackup>();

  const newest = stored.value?.at(-1);
  const requestedAt = stored.value && openBackupRequest(cluster, newest && Date.parse(newest.takenAt));
  const isFailing =
    condition?.status === 'False' && (requestedAt !== undefined || schedule.value?.every !== '0');
  const backUp = stored.value && requestedAt === undefined && (
    <Confirm verb="Back up" subject={name} onConfirm={() => call((client) => client.requestBackup(name))}>
      This stores a backup of its objects, secrets and durable volumes now, and does not wake it. It counts
      among the backups that are kept, so the oldest may be removed.
    </Confirm>
  );
  return (
    <>
      <Card title="Stored backups" aside={backUp}>
        {isFailing && <Notice tone="bad">{condition.message}</Notice>}
        {requestedAt !== undefined && !isFailing && (
          <Notice tone="good">{`A backup was requested on ${clock(requestedAt, true)}, and is listed once it is complete. It starts no sooner than a minute after the previous one.`}</Notice>
        )}
        <Loaded query={stored}>
          {(backups) => (
            <Table
              rows={backups.toReversed()}
              keyOf={(backup) => backup.name}
              empty="No backup is stored yet."
              columns={{
                Taken: (backup) => <Named name={titleOf(backup)} detail={backup.name} />,
                Size: (backup) => bytes(backup.bytes),
                'Volume data added': ({ volumeBytes = 0 }) => bytes(volumeBytes),
                Actions: (backup) => (
                  <button
                    type="button"
                    aria-label={`Restore from ${backup.name}`}
                    onClick={() => setOpened(backup)}
                  >
                    Restore
                  </button>
                ),
              }}
            />
          )}
        </Loaded>
        <p className="muted">Deleting the cluster erases its stored backups.</p>
        {opened && <Restore name={name} backup={opened} onClose={() => setOpened(undefined)} />}
      </Card>
      <Card title="Schedule">
        <Loaded query={schedule}>{(value) => <p>{scheduleText(value)}</p>}</Loaded>
        <SettingsForm cluster={cluster} settings={SETTINGS} updateOf={(backups) => ({ backups })} />
      </Card>
    </>
  );
}

function titleOf({ takenAt, reason }: StoredBackup): string {
  return clock(Date.parse(takenAt), true) + (reason === 'upgrade' ? ', before an upgrade' : '');
}

function scheduleText({ every, keep }: BackupScheduleReport): string {
  const when =
    every === '0'
      ? 'A backup is stored only on request, and before an upgrade.'
      : `A backup is stored every ${every}, unless the cluster has been asleep or off since the last one.`;
  return `${when} It keeps up to ${counted(keep, 'backup')}, and the last from before an upgrade.`;
}
