import { useEffect, useRef, useSyncExternalStore, type ReactNode } from 'react';
import type { AccountReport } from '@ebbtide/sdk/browser';
import { ClusterPage } from './cluster/page';
import { follow, live } from './live';
import mark from './mark.svg';
import { ClustersPage } from './pages/clusters';
import { OperatorPage } from './pages/operator';
import { PlanPage } from './pages/plan';
import { Dialog } from './parts/dialog';
import { Loading, Notice } from './parts/notice';
import { linkTo, useRoute, useTitle } from './route';
import { session, signOut } from './session/session';
import { SignIn } from './session/sign-in';
import { useStore } from './store';

export function App(): ReactNode {
  const [token, me] = [useStore(session, (now) => now.token), useStore(session, (now) => now.me)];
  const lost = useStore(live, (now) => now.lost);
  // A browser allows six connections to one origin, so a hidden tab closes its stream.
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  useEffect(() => {
    const over = new AbortController();
    live.update({ lost: undefined });
    if (token && !isHidden) void follow(over.signal);
    return () => over.abort();
  }, [token, isHidden]);

  if (!me)
    return token ? (
      <main className="sign-in">{lost ? <Notice tone="bad">{lost}</Notice> : <Loading />}</main>
    ) : (
      <SignInPage />
    );
  return (
    <>
      <Pages key={me.account} me={me} lost={lost} />
      {!token && (
        <Dialog title="Sign in again">
          <SignIn />
        </Dialog>
      )}
    </>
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
      <div className="card">
        <SignIn />
      </div>
    </main>
  );
}

function Pages({ me, lost }: { me: AccountReport; lost: string | undefined }): ReactNode {
  const [page = '', address = '', tab = ''] = useRoute();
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
        {lost && (
          <Notice tone="warn">
            {me.state === 'active'
              ? `The connection is lost, so this page may be out of date. It keeps trying. ${lost}`
              : lost}
          </Notice>
        )}
        {page === 'clusters' && address ? (
          <ClusterPage key={address} me={me} address={address} tab={tab} />
        ) : page === 'plan' ? (
          <PlanPage />
        ) : page === 'operator' && me.operator ? (
          <OperatorPage me={me} />
        ) : (
          <ClustersPage me={me} />
        )}
      </main>
    </>
  );
}
