import { useState, type ReactNode } from 'react';
import { Dialog } from '../parts/dialog';
import { Form } from '../parts/form';
import { Notice } from '../parts/notice';
import { useStore } from '../store';
import { dropLink, followLink } from './arrival';
import { session, signOut } from './session';
import { SignIn } from './sign-in';
import './session.css';

export function LinkFailure(): ReactNode {
  const failure = useStore(session, (now) => now.linkFailure);
  if (!failure) return null;
  return (
    <div className="prompt">
      <Notice tone="warn">
        {failure.isKept
          ? `The sign-in link could not be checked, and is kept. ${failure.text}`
          : failure.text}
      </Notice>
      {failure.isKept && <Form action="Try the link again" onSubmit={followLink} />}
      <button type="button" className="plain" onClick={dropLink}>
        {failure.isKept ? 'Forget the link' : 'Dismiss'}
      </button>
    </div>
  );
}

/** A warning, with a button that opens the sign-in form over the page. */
export function SignInPrompt({ children, opens = false }: { children: string; opens?: boolean }): ReactNode {
  const [isOpen, setOpen] = useState(opens);
  return (
    <div className="prompt">
      {!(isOpen && opens) && <Notice tone="warn">{children}</Notice>}
      <button type="button" onClick={() => setOpen(true)}>
        Sign in again
      </button>
      {isOpen && (
        <Dialog title="Sign in again" onClose={() => setOpen(false)}>
          <SignIn onDone={() => setOpen(false)} />
          <button type="button" className="plain" onClick={() => void signOut()}>
            Sign out, and discard this page
          </button>
        </Dialog>
      )}
    </div>
  );
}
