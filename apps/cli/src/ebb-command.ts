import type { GatewayClient } from '@ebbtide/sdk';
import { Command, Option } from 'commander';
import { duration } from './flags';
import { connect } from './gateway';
import { FORMATS } from './output';

/** A Commander command, with the flags and the kinds of action that ebb's commands share. */
export class EbbCommand extends Command {
  override createCommand(name?: string): EbbCommand {
    return new EbbCommand(name);
  }

  subcommand(usage: string, description: string): EbbCommand {
    return this.command(usage).description(description);
  }

  yesOption(): this {
    return this.option('-y, --yes', 'do not ask for confirmation');
  }

  watchOption(): this {
    return this.option('-w, --watch', 'keep running, and print each change');
  }

  waitOptions(until: string): this {
    this.option('--wait', `return once ${until}`);
    return this.option('--timeout <duration>', 'how long --wait waits', duration, '5m');
  }

  /** Sets an action that prints its result, and adds the `--output` flag that chooses the format. */
  printingAction<A extends unknown[]>(action: (...args: A) => void | Promise<void>): this {
    const output = new Option('-o, --output <format>', 'the output format').choices(FORMATS).default('table');
    return this.addOption(output).action((...args) => action(...(args as A)));
  }

  /** Like `printingAction`, but the action also gets a client for the gateway that the user is signed in to. */
  gatewayAction<A extends unknown[]>(action: (gateway: GatewayClient, ...args: A) => Promise<void>): this {
    return this.printingAction(async (...args: A) => action(await connect(), ...args));
  }
}
