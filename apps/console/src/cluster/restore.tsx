import type { ReactNode } from 'react';
import type { StoredBackup, VolumeReport } from '@ebbtide/sdk/browser';
import { bytes, clock } from '../format';
import { Command } from '../parts/copy';
import { Dialog } from '../parts/dialog';
import { blame, FieldError } from '../parts/faults';
import { Choice, Field, Form } from '../parts/form';
import { Loaded } from '../parts/notice';
import { useQuery } from '../query';
import { call } from '../session/session';
import { nameOfVolume } from './volumes';

interface Props {
  name: string;
  backup: StoredBackup;
  onClose: () => void;
}

/** Restores one volume. A whole cluster is restored only by `ebb`, which holds the key of a backup file. */
export function Restore({ name, backup, onClose }: Props): ReactNode {
  const volumes = useQuery(async (client) =>
    (await client.listVolumes(name)).filter(({ handle, state }) => handle && state === 'Bound'),
  );
  return (
    <Dialog
      title={`Restore from the backup of ${clock(Date.parse(backup.takenAt), true)}`}
      onClose={onClose}
      informs
    >
      <h3>One volume</h3>
      <Loaded query={volumes}>
        {(value) =>
          value.length === 0 ? (
            <p className="muted">
              No PersistentVolumeClaim is bound to a durable volume. To restore a deleted one, create it again
              first.
            </p>
          ) : (
            <VolumeForm name={name} stored={backup.name} volumes={value} />
          )
        }
      </Loaded>
      <h3>The whole cluster</h3>
      <p className="muted">
        These commands export the backup, encrypted with your own key, and create a new cluster from it. This
        cluster stays as it is.
      </p>
      <Command subject="the commands">
        {`ebb cluster backup ${name} --stored ${backup.name} -o ${name}.backup\nebb cluster restore ${name.slice(0, 58)}-copy -f ${name}.backup --wait`}
      </Command>
    </Dialog>
  );
}

function VolumeForm({
  name,
  stored,
  volumes,
}: {
  name: string;
  stored: string;
  volumes: VolumeReport[];
}): ReactNode {
  async function restore({ volume = '', typed }: Record<string, string>): Promise<string> {
    const [namespace = '', claim = ''] = volume.split('/');
    if (typed !== claim && typed !== volume) throw new FieldError('typed', `That is not ${claim}.`);
    const restored = await call((client) => client.restoreVolume(name, { stored, namespace, claim })).catch(
      blame('volume'),
    );
    return `${volume} has the backup's data again, ${bytes(restored.bytes)} in all.`;
  }
  return (
    <>
      <p className="muted">
        This replaces all of the volume's data for good. It is refused while the volume is attached, so stop
        its pods or switch the cluster off first.
      </p>
      <Form action="Replace its data" onSubmit={restore} stacked danger clears>
        <Choice name="volume" label="PersistentVolumeClaim" among={volumes.map(nameOfVolume)} />
        <Field name="typed" label="Type its name" required />
      </Form>
    </>
  );
}
