import type { AccountReport } from '@ebbtide/sdk';
import type { EbbCommand } from '../ebb-command';
import { connect } from '../gateway';
import { print, progress, type Columns, type OutputOptions } from '../output';
import { confirm, type YesOptions } from '../prompts';

/** `about` adds a subcommand that takes an account. */
export function addAdmissionCommands(
  about: (name: string, description: string) => EbbCommand,
  columns: Columns<AccountReport>,
): void {
  async function decide(who: string, admitted: boolean | null, options: OutputOptions): Promise<void> {
    const report = await (await connect()).updateAccount(who, { admitted });
    print(report, options, columns);
    if (report.admitted && report.state === 'suspended')
      progress(`It is still suspended. \`ebb account resume ${who}\` ends that.`);
    if (!report.admitted && report.state === 'active' && report.used.clusters > 0)
      progress(`Its clusters keep running. \`ebb account suspend ${who}\` switches them off.`);
  }

  about('admit', 'let an account sign in').printingAction((who: string, options: OutputOptions) =>
    decide(who, true, options),
  );

  about('remove', "refuse an account's sign-ins and tokens; its clusters keep running, and its data stays")
    .yesOption()
    .printingAction(async (who: string, options: OutputOptions & YesOptions) => {
      await confirm(
        `Refuse the sign-ins, tokens and kubeconfigs of ${who}, and withdraw your endorsement of it?`,
        options,
      );
      await decide(who, false, options);
    });

  about('reset-admission', "undo admit or remove, so that the installation's settings decide").printingAction(
    (who: string, options: OutputOptions) => decide(who, null, options),
  );
}
