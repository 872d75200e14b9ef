import type { ReactNode } from 'react';
import { MAX_LISTED_CLAIMS, type VolumeReport } from '@ebbtide/sdk/browser';
import { bytes, number } from '../format';
import { Badge, Card, Named, QueryTable, type Tone } from '../parts/layout';
import { Message } from '../parts/notice';
import { useQuery } from '../query';
import { Fullness } from './fullness';
import { useRefreshes } from '../refreshes';

const TONES: Record<VolumeReport['state'], Tone> = {
  Bound: 'good',
  Pending: 'busy',
  Terminating: 'busy',
  Retained: 'calm',
  Unknown: 'calm',
  Lost: 'bad',
};

export function nameOfVolume({ namespace, claim, handle = '' }: VolumeReport): string {
  return claim ? `${namespace ?? 'default'}/${claim}` : handle;
}

export function Volumes({ address }: { address: string }): ReactNode {
  const volumes = useQuery((client) => client.listVolumes(address), useRefreshes(10_000));
  const claims = volumes.value?.filter(({ state }) => state !== 'Retained').length ?? 0;
  return (
    <Card title="Volumes">
      <QueryTable
        query={volumes}
        keyOf={(volume) => volume.handle ?? nameOfVolume(volume)}
        empty="It has no PersistentVolumeClaim and no volume."
        columns={{
          PersistentVolumeClaim: (volume) => (
            <div className="long">
              <Named name={nameOfVolume(volume)} detail={volume.storageClass} />
              <Notes volume={volume} />
            </div>
          ),
          State: ({ state, problem }) => (
            <Badge tone={problem ? 'bad' : TONES[state]}>{problem ? 'Failing' : state}</Badge>
          ),
          Used: (volume) => <Used volume={volume} />,
          'Attached to': ({ node, handle }) => node ?? (handle ? 'No node' : '–'),
        }}
      />
      {Boolean(volumes.value?.length) && (
        <p className="muted">
          What is used is the space that a durable volume took in the installation when it was last measured.
          It can differ from what <code>df</code> shows in a pod.
          {claims >= MAX_LISTED_CLAIMS &&
            ` At most ${number(MAX_LISTED_CLAIMS)} PersistentVolumeClaims are listed. kubectl lists them all.`}
        </p>
      )}
    </Card>
  );
}

function Used({ volume: { usedBytes, bytes: size, requestedBytes } }: { volume: VolumeReport }): ReactNode {
  if (size === undefined) return requestedBytes === undefined ? '–' : `${bytes(requestedBytes)} requested`;
  return usedBytes === undefined ? `${bytes(size)}, not measured` : <Fullness used={usedBytes} of={size} />;
}

function Notes({
  volume: { dataEndsWithNode, state, problem, refusal },
}: {
  volume: VolumeReport;
}): ReactNode {
  const notes = [
    dataEndsWithNode && 'It is not durable: its data is lost when its node is released.',
    problem,
    refusal,
  ].filter((note) => typeof note === 'string');
  return (
    <>
      {state === 'Retained' && <small className="line">Its PersistentVolumeClaim was deleted.</small>}
      {notes.map((note) => (
        <small key={note} className="line bad">
          <Message>{note}</Message>
        </small>
      ))}
    </>
  );
}
