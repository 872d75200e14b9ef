import type { ReactNode } from 'react';
import type { Cluster } from '@ebbtide/sdk/browser';
import { linkTo } from '../route';
import { Access } from './access';
import { Backups } from './backups';
import { Hibernation } from './hibernation';
import { Images } from './images';
import { Lifetime } from './lifetime';
import { Limits } from './limits';
import { Logs } from './logs';
import { Overview } from './overview';
import { Secrets } from './secrets';
import './tabs.css';
import { Volumes } from './volumes';

interface TabProps {
  cluster: Cluster;
  address: string;
  isOwn: boolean;
}

interface Tab {
  path: string;
  title: string;
  Content: (props: TabProps) => ReactNode;
}

const OVERVIEW: Tab = { path: '', title: 'Overview', Content: Overview };

/** What every role in a shared cluster may read. */
const SHARED_TABS: Tab[] = [
  OVERVIEW,
  { path: 'logs', title: 'Logs', Content: Logs },
  { path: 'volumes', title: 'Volumes', Content: Volumes },
  { path: 'images', title: 'Images', Content: Images },
];

const OWN_TABS: Tab[] = [
  ...SHARED_TABS,
  { path: 'secrets', title: 'Secrets', Content: ({ address }) => <Secrets name={address} /> },
  { path: 'backups', title: 'Backups', Content: Backups },
  { path: 'access', title: 'Access', Content: Access },
  { path: 'limits', title: 'Limits', Content: Limits },
  { path: 'hibernation', title: 'Hibernation', Content: Hibernation },
  { path: 'lifetime', title: 'Lifetime', Content: Lifetime },
];

export function Tabs({ tab, ...props }: TabProps & { tab: string }): ReactNode {
  const tabs = props.isOwn ? OWN_TABS : SHARED_TABS;
  const shown = tabs.find(({ path }) => path === tab) ?? OVERVIEW;
  return (
    <>
      <nav className="tabs" aria-label="This cluster">
        {tabs.map(({ path, title }) => (
          <a
            key={path}
            href={linkTo('clusters', props.address, path)}
            aria-current={path === shown.path ? 'page' : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      <shown.Content {...props} />
    </>
  );
}
