import { useEffect, useRef, useSyncExternalStore, type ReactNode } from 'react';
import type { AccountReport } from '@ebbtide/sdk/browser';
import { ClusterPage } from './cluster/page';
import { follow, live } from './live';
import mark from './mark.svg';
import { BarredPage } from './pages/barred';
import { ClustersPage } from './pages/clusters';
import { OperatorPage } from './pages/operator';
import { PlanPage } from './pages/plan';
import { Loading, Notice } from './parts/notice';
import { useQuery } from './query';
import { useRefreshes } from './refreshes';
import { AuthorizationWarning, Unserved, useOutlook } from './renting/renting';
import { linkTo, useRoute, useTitle } from './route';
import { LinkFailure, SignInPrompt } from './session/notices';
import { refreshAccount, session, signOut } from './session/session';
import { SignIn } from './session/sign-in';
import { useStore } from './store';
import { TokensPage } from './tokens/page';

export function App(): ReactNode {
  const [token, me] = [useStore(session, (now) => now.token), useStore(session, (now) => now.me)];
  const [lost, isArriving] = [useStore(live, (now) => now.lost), useStore(session, (now) => now.isArriving)];
  // A browser allows six connections to one origin, so a hidden tab closes its stream.
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  useEffect(() => {
    const over = new AbortController();
    live.update({ lost: undefined });
    if (token && !isHidden && !isArriving) void follow(over.signal);
    return () => over.abort();
  }, [token, isHidden, isArriving]);

  if (me) return <Frame me={me} isSignedIn={token !== undefined} lost={lost} />;
  if (!token && !isArriving) return <SignInPage />;
  return (
    <main className="sign-in">
      <LinkFailure />
      {lost ? <Notice tone="bad">{`${lost} This page keeps trying.`}</Notice> : <Loading />}
    </main>
  );
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener('visibilitychange', listener);
  return () => document.removeEventListener('visibilitychange', listener);
}

function SignInPage(): ReactNode {
  useTitle('Sign in');
  return (
    <main className="sign-in">
      <img src={mark} alt="" width={56} height={56} />
      <h1>Ebbtide</h1>
      <p className="muted">
        Kubernetes clusters that cost nothing while idle. Sign in with your atproto account.
      </p>
      <LinkFailure />
      <div className="card">
        <SignIn />
      </div>
    </main>
  );
}

interface FrameProps {
  me: AccountReport;
  isSignedIn: boolean;
  lost: string | undefined;
}

function Frame({ me, isSignedIn, lost }: FrameProps): ReactNode {
  const [page = '', address = ''] = useRoute();
  const isBarred = useStore(live, (now) => now.isUnadmitted) || me.state !== 'active';
  const notice = useStore(session, (now) => now.notice);
  useQuery(
    refreshAccount,
    `${useRefreshes(60_000)} ${useStore(live, (now) => now.hints['installation'] ?? 0)}`,
  );
  const [main, shown] = [useRef<HTMLElement>(null), useRef(`${page}/${address}`)];
  useEffect(() => {
    // Move the keyboard focus to the new content, as a page load would.
    if (shown.current !== `${page}/${address}`) main.current?.focus({ preventScroll: true });
    shown.current = `${page}/${address}`;
  }, [page, address, main, shown]);
  const section = page === 'clusters' ? '' : page;
  const links = Object.entries({
    '': 'Clusters',
    plan: 'Plan',
    tokens: 'Tokens',
    ...(me.operator && { operator: 'Operator' }),
  });
  return (
    <>
      <header>
        <a className="brand" href={linkTo()}>
          <img src={mark} alt="" width={26} height={26} />
          Ebbtide
        </a>
        <nav aria-label="Sections">
          {links.map(([to, name]) => (
            <a key={to} href={linkTo(to)} aria-current={to === section ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <span className="who">{me.handle ?? me.account}</span>
        <button type="button" className="plain" onClick={() => void signOut()}>
          Sign out
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <LinkFailure />
        {lost && (
          <Notice tone="warn">{`The connection is lost, so this page may be out of date. It keeps trying. ${lost}`}</Notice>
        )}
        {isSignedIn ? (
          <>
            {notice && <Notice tone="bad">{notice}</Notice>}
            {me.state !== 'deleting' && <AuthorizationWarning me={me} />}
          </>
        ) : (
          <SignInPrompt opens>You are not signed in, so this page is no longer updated.</SignInPrompt>
        )}
        {isBarred ? <BarredPage me={me} /> : <Page me={me} />}
      </main>
    </>
  );
}

function Page({ me }: { me: AccountReport }): ReactNode {
  const [page = '', address = '', tab = ''] = useRoute();
  const outlook = useOutlook();
  if (page === 'plan') return <PlanPage />;
  if (page === 'tokens') return <TokensPage me={me} />;
  if (page === 'operator' && me.operator) return <OperatorPage />;
  const isCluster = page === 'clusters' && address !== '';
  // The nodes of a shared cluster are rented in its owner's name.
  const isShared = isCluster && address.includes('@');
  return (
    <>
      {!isShared && <Unserved me={me} outlook={outlook} />}
      {isCluster ? (
        <ClusterPage key={address} me={me} address={address} tab={tab} />
      ) : (
        <ClustersPage me={me} outlook={outlook} />
      )}
    </>
  );
}
