import { useEffect, useId, useRef, useState, type ReactNode } from 'react';
import { Field, Form } from './form';

/** Without `onClose`, it can't be put away. */
export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose?: () => void;
  children: ReactNode;
}): ReactNode {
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
      aria-labelledby={id}
      closedby={onClose ? 'any' : 'none'}
      onCancel={(event) => (event.preventDefault(), onClose?.())}
    >
      <h2 id={id}>{title}</h2>
      {children}
      {onClose && (
        <button type="button" className="plain" onClick={onClose}>
          Cancel
        </button>
      )}
    </dialog>
  );
}

interface ConfirmProps {
  verb: string;
  subject: string;
  /** What it does. */
  children: ReactNode;
  /** The subject has to be typed out, for what can't be undone. */
  grave?: boolean;
  onConfirm: () => Promise<unknown>;
}

/** A button that asks first. */
export function Confirm({ verb, subject, children, grave, onConfirm }: ConfirmProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  async function submit({ typed }: Record<string, string>): Promise<void> {
    if (grave && typed !== subject) throw new Error(`That is not ${subject}.`);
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
            {grave && <Field name="typed" label="Type its name" required />}
          </Form>
        </Dialog>
      )}
    </>
  );
}
