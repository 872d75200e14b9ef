import type { ReactNode } from 'react';
import {
  CLUSTER_RULES,
  isDeleting,
  parseDuration,
  type Cluster,
  type ClusterUpdate,
} from '@ebbtide/sdk/browser';
import { Confirm, useQuestion } from '../parts/dialog';
import { FieldError } from '../parts/faults';
import { Field, Form, useWork } from '../parts/form';
import { Card } from '../parts/layout';
import { Notice } from '../parts/notice';
import { call } from '../session/session';

function deletionTime(expiresAt: string | number): string {
  return new Date(expiresAt).toLocaleString([], {
    dateStyle: 'medium',
    timeStyle: 'short',
    hourCycle: 'h23',
  });
}

/** A few words on the cluster's TTL or protection, if it has either. */
export function lifetimeText(cluster: Cluster): string | undefined {
  const { spec } = cluster;
  if (isDeleting(cluster)) return undefined;
  return spec.protected
    ? 'Protected'
    : spec.expiresAt && `Will be deleted on ${deletionTime(spec.expiresAt)}`;
}

/** Shown above every tab, since a TTL erases the cluster with no further warning. */
export function ExpiryWarning({ cluster }: { cluster: Cluster }): ReactNode {
  const { expiresAt } = cluster.spec;
  if (!expiresAt || isDeleting(cluster)) return null;
  return (
    <Notice tone="warn">{`It will be deleted with all its data on ${deletionTime(expiresAt)}, even if it is asleep or off.`}</Notice>
  );
}

export function Lifetime({ cluster }: { cluster: Cluster }): ReactNode {
  return (
    <div className="halves">
      <Card title="TTL">
        {cluster.spec.protected ? (
          <p className="muted">A protected cluster can't have a TTL.</p>
        ) : (
          <Ttl cluster={cluster} />
        )}
      </Card>
      <Card title="Protection">
        <Protection cluster={cluster} />
      </Card>
    </div>
  );
}

function change({ metadata }: Cluster, update: ClusterUpdate): Promise<Cluster> {
  return call((client) => client.updateCluster(metadata.name, update));
}

function Ttl({ cluster }: { cluster: Cluster }): ReactNode {
  const { ttl: last, expiresAt } = cluster.spec;
  const [question, ask] = useQuestion();
  const work = useWork();

  /** It asks first, unless the deletion is put off. */
  async function set({ ttl = '' }: Record<string, string>): Promise<void> {
    if (!CLUSTER_RULES.ttl.holds(ttl))
      throw new FieldError('ttl', `“Delete after” must be ${CLUSTER_RULES.ttl.expected}.`);
    const at = Date.now() + (parseDuration(ttl) ?? 0);
    const agrees =
      at >= Date.parse(expiresAt ?? '') ||
      (await ask({
        title: `Delete ${cluster.metadata.name} in ${ttl}?`,
        text: `On ${deletionTime(at)}, its data, volumes, secrets and stored backups are erased for good.`,
        verb: 'Set the TTL',
      }));
    if (agrees) await change(cluster, { ttl });
  }

  const button = (label: string, ttl: string | null): ReactNode => (
    <button
      type="button"
      aria-disabled={work.busy}
      onClick={() => void work.run(() => change(cluster, { ttl }))}
    >
      {label}
    </button>
  );
  return (
    <>
      <p>
        {expiresAt
          ? `Its TTL ends on ${deletionTime(expiresAt)}.`
          : 'It has no TTL, and stays until it is deleted.'}
      </p>
      {expiresAt && (
        <div className="actions">
          {last && button(`Extend to ${last} from now`, last)}
          {button('Remove the TTL', null)}
        </div>
      )}
      {work.outcome}
      <Form action="Set" onSubmit={set} stacked clears>
        <Field name="ttl" label="Delete after" hint="Counted from now, such as 8h or 30d." required />
      </Form>
      {question}
    </>
  );
}

function Protection({ cluster }: { cluster: Cluster }): ReactNode {
  const { metadata, spec } = cluster;
  if (spec.protected)
    return (
      <>
        <p>Neither this cluster nor your account can be deleted while it is protected.</p>
        <div className="actions">
          <Confirm
            verb="Unprotect"
            subject={metadata.name}
            onConfirm={() => change(cluster, { protected: false })}
          >
            It can then be deleted, or be given a TTL.
          </Confirm>
        </div>
      </>
    );
  return (
    <>
      <p>
        It is not protected. Protection refuses the deletion of the cluster and of your account
        {spec.expiresAt ? ', and removes the TTL.' : '.'}
      </p>
      <Form action="Protect" onSubmit={() => change(cluster, { ttl: null, protected: true })} />
    </>
  );
}
