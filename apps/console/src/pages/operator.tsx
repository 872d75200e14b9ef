import type { ReactNode } from 'react';
import { troubleOf, type AccountReport, type BidderReport } from '@ebbtide/sdk/browser';
import { State } from '../cluster/state';
import { bytes, outOf } from '../format';
import { live } from '../live';
import { Confirm } from '../parts/dialog';
import { Badge, Card, Named, QueryTable, type Tone } from '../parts/layout';
import { Message } from '../parts/notice';
import { useQuery } from '../query';
import { useTitle } from '../route';
import { call } from '../session/session';
import { useStore } from '../store';

const BIDDER_TONES: Record<BidderReport['state'], Tone> = {
  trusted: 'good',
  excluded: 'busy',
  unreachable: 'bad',
  untrusted: 'calm',
  denied: 'calm',
};

export function OperatorPage({ me }: { me: AccountReport }): ReactNode {
  useTitle('Operator');
  const version = useStore(live, (now) => now.hints['installation']);
  const failing = useQuery((client) => client.listFailingClusters(), version);
  const accounts = useQuery((client) => client.listAccounts(), version);
  // Listing bidders queries every bidder's PDS, so refetch only when the number of nodes changes.
  const nodes = accounts.value?.reduce((sum, { used }) => sum + used.nodes, 0) ?? 0;
  const bidders = useQuery((client) => client.listBidders(), nodes);
  const nameOf = (did: string): string =>
    accounts.value?.find(({ account }) => account === did)?.handle ?? did;
  return (
    <>
      <h1>Operator</h1>
      <Card title="Failing clusters">
        <QueryTable
          query={failing}
          keyOf={({ spec }) => spec.id}
          empty="Every cluster can start, and can rent."
          columns={{
            Cluster: ({ metadata }) => <strong>{metadata.name}</strong>,
            Owner: ({ spec }) => nameOf(spec.account),
            State: (cluster) => <State of={cluster} />,
            Why: (cluster) => <Message>{troubleOf(cluster) ?? ''}</Message>,
          }}
        />
      </Card>
      <Card title="Accounts">
        <QueryTable
          query={accounts}
          keyOf={({ account }) => account}
          empty="Nobody has signed in."
          columns={{
            Account: ({ account, handle }) => <Named name={handle} detail={account} />,
            State: (account) => <AccountStatus {...account} />,
            Clusters: ({ used, quotas }) => outOf(used.clusters, quotas.clusters),
            Awake: ({ used, quotas }) => outOf(used.awakeClusters, quotas.awakeClusters),
            Nodes: ({ used, quotas }) => outOf(used.nodes, quotas.nodes),
            'Price an hour': ({ used, quotas }) => outOf(used.pricePerHour, quotas.pricePerHour),
            Volumes: ({ used, quotas }) =>
              bytes(used.volumes ?? 0) + (quotas.volumes ? ` of ${quotas.volumes}` : ''),
            Action: (account) => account.account !== me.account && <Suspension {...account} />,
          }}
        />
      </Card>
      <Card title="Bidders">
        <QueryTable
          query={bidders}
          keyOf={({ did }) => did}
          empty="No bidder is known. List some in the settings, or vouch for one."
          columns={{
            Bidder: ({ did, reason }) => (
              <>
                {did}
                <small className="line">{reason}</small>
              </>
            ),
            State: ({ state }) => <Badge tone={BIDDER_TONES[state]}>{state}</Badge>,
            'Nodes that stayed': ({ record }) => record.stayed,
            Failed: ({ record }) => record.failed,
            'Joins in': ({ record }) => (record.joinSeconds === undefined ? '–' : `${record.joinSeconds} s`),
          }}
        />
      </Card>
    </>
  );
}

function AccountStatus({ state, authorization }: AccountReport): ReactNode {
  if (state !== 'active') return <Badge tone="bad">{state}</Badge>;
  if (authorization !== 'Valid') return <Badge tone="busy">must sign in</Badge>;
  return <Badge tone="good">active</Badge>;
}

function Suspension({ account, handle = account, state }: AccountReport): ReactNode {
  const suspended = state !== 'suspended';
  return (
    <Confirm
      verb={suspended ? 'Suspend' : 'Resume'}
      subject={handle}
      onConfirm={() => call((client) => client.updateAccount(account, { suspended }))}
    >
      {suspended
        ? 'Its nodes are released, and its access ends in every cluster. Its data stays.'
        : 'Its clusters come back, but not what others had shared with it.'}
    </Confirm>
  );
}
