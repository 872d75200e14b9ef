import { useEffect, useId, useRef, useState, type ReactNode } from 'react';
import { FieldError } from './faults';
import { Field, Form } from './form';

interface DialogProps {
  title: string;
  onClose?: () => void;
  /** For a dialog that shows something, and asks nothing. It is wider, and its button says "Close". */
  informs?: boolean;
  children: ReactNode;
}

/** A modal dialog. Without `onClose`, the user can't dismiss it. */
export function Dialog({ title, onClose, informs, children }: DialogProps): ReactNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, [dialog]);
  return (
    <dialog
      ref={dialog}
      className={informs ? 'wide' : undefined}
      aria-labelledby={id}
      // A click beside a dialog that has fields would drop what was typed.
      closedby={onClose ? (informs ? 'any' : 'closerequest') : 'none'}
      onCancel={(event) => {
        // React lets this event bubble, from a dialog or a file input inside this dialog.
        if (event.target !== event.currentTarget) return;
        event.preventDefault();
        onClose?.();
      }}
    >
      <h2 id={id}>{title}</h2>
      {children}
      {onClose && (
        <button type="button" className="plain" onClick={onClose}>
          {informs ? 'Close' : 'Cancel'}
        </button>
      )}
    </dialog>
  );
}

interface ConfirmProps {
  verb: string;
  subject: string;
  /** The explanation of what the action does. */
  children: ReactNode;
  /** Requires the user to type the subject's name, for actions that can't be undone. */
  requiresName?: boolean;
  onConfirm: () => Promise<unknown>;
}

/** A button that asks for confirmation. */
export function Confirm({ verb, subject, children, requiresName, onConfirm }: ConfirmProps): ReactNode {
  const [openedFor, setOpenedFor] = useState<string>();
  // If somebody else has acted first, the button may now do the opposite of what the user chose.
  if (openedFor !== undefined && openedFor !== verb) setOpenedFor(undefined);
  const [isOpen, setOpen] = [openedFor === verb, (opens: boolean) => setOpenedFor(opens ? verb : undefined)];
  async function submit({ typed }: Record<string, string>): Promise<void> {
    if (requiresName && typed !== subject) throw new FieldError('typed', `That is not ${subject}.`);
    await onConfirm();
    setOpen(false);
  }
  return (
    <>
      <button type="button" aria-label={`${verb} ${subject}`} onClick={() => setOpen(true)}>
        {verb}
      </button>
      {isOpen && (
        <Dialog title={`${verb} ${subject}?`} onClose={() => setOpen(false)}>
          <p>{children}</p>
          <Form action={verb} onSubmit={submit} stacked danger>
            {requiresName && <Field name="typed" label="Type its name" required />}
          </Form>
        </Dialog>
      )}
    </>
  );
}

interface Question {
  title: string;
  text: string;
  verb: string;
}

/** Asks for confirmation in the middle of an action. Render the dialog outside any form. */
export function useQuestion(): [dialog: ReactNode, ask: (question: Question) => Promise<boolean>] {
  const [open, setOpen] = useState<Question & { resolve: (agrees: boolean) => void }>();
  const answer = (agrees: boolean): void => (open?.resolve(agrees), setOpen(undefined));
  const dialog = open && (
    <Dialog title={open.title} onClose={() => answer(false)}>
      <p>{open.text}</p>
      <button type="button" className="danger" onClick={() => answer(true)}>
        {open.verb}
      </button>
    </Dialog>
  );
  return [dialog, (question) => new Promise((resolve) => setOpen({ ...question, resolve }))];
}
