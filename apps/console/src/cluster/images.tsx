import { useState, type ReactNode } from 'react';
import { withVisibleControls, type ImageReport } from '@ebbtide/sdk/browser';
import { bytes, clock } from '../format';
import { Command } from '../parts/copy';
import { Confirm } from '../parts/dialog';
import { Card, Named, Table } from '../parts/layout';
import { Loaded, Notice } from '../parts/notice';
import { useQuery } from '../query';
import { call } from '../session/session';
import { Fullness } from './fullness';
import { useRefreshes } from '../refreshes';

export function Images({ address, isOwn }: { address: string; isOwn: boolean }): ReactNode {
  const loaded = useQuery((client) => client.listImages(address), useRefreshes(10_000));
  const [unconfirmed, setUnconfirmed] = useState<string>();

  async function remove(name: string): Promise<void> {
    const { unconfirmedNodes: nodes } = await call((client) => client.deleteImage(address, name));
    setUnconfirmed(
      nodes.length > 0
        ? `These nodes had not confirmed the deletion, and may start pods from ${name} until they do: ${nodes.join(', ')}.`
        : undefined,
    );
    loaded.again();
  }

  const actions = {
    Actions: ({ name }: ImageReport) => (
      <Confirm verb="Delete" subject={withVisibleControls(name)} onConfirm={() => remove(name)}>
        Its running containers go on. A new container that names it pulls that name from its registry, where
        someone else may have published an image.
      </Confirm>
    ),
  };
  const { value } = loaded;
  return (
    <>
      <Card title="Loaded images" aside={value && <Fullness used={value.usedBytes} of={value.quotaBytes} />}>
        {unconfirmed && <Notice tone="warn">{unconfirmed}</Notice>}
        <Loaded query={loaded}>
          {({ images }) => (
            <Table
              rows={images}
              keyOf={({ name }) => name}
              empty="No image has been loaded. Pods pull theirs from registries."
              columns={{
                Image: ({ name, id }) => (
                  <div className="long">
                    <Named name={withVisibleControls(name)} detail={id.replace('sha256:', '').slice(0, 12)} />
                  </div>
                ),
                Size: (image) => bytes(image.bytes),
                Loaded: ({ loadedAt }) => clock(Date.parse(loadedAt), true),
                ...(isOwn && actions),
              }}
            />
          )}
        </Loaded>
      </Card>
      {isOwn && (
        <Card title="Load an image">
          <p className="muted">
            This copies an image that is in no registry into the cluster, and wakes nothing.
            {value && ` Build it for linux/${value.architecture}.`} Whoever provides a node can read it.
          </p>
          <Command>{`docker save app:1 | ebb image load ${address} -`}</Command>
        </Card>
      )}
    </>
  );
}
