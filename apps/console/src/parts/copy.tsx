import { useEffect, useState, type ReactNode } from 'react';

const SHOWN_MS = 2_000;

interface CopyProps {
  /** What is copied, for the button's accessible name: "Copy <subject>". */
  subject: string;
  text: string;
}

export function Copy({ subject, text }: CopyProps): ReactNode {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = outcome && setTimeout(() => setOutcome(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome('Copied');
    } catch {
      // A page has no clipboard over plain HTTP, or if the user has denied it.
      setOutcome("Can't copy");
    }
  }
  return (
    <button
      type="button"
      className="copy"
      aria-label={`${outcome ?? 'Copy'} ${subject}`}
      onClick={() => void copy()}
    >
      <span aria-live="polite">{outcome ?? 'Copy'}</span>
    </button>
  );
}

/** A command line, or other text to paste elsewhere, with a button that copies it. */
export function Command({ children, subject }: { children: string; subject?: string }): ReactNode {
  return (
    <div className="command">
      <pre>{children}</pre>
      <Copy subject={subject ?? children} text={children} />
    </div>
  );
}
