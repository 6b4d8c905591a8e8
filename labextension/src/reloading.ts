/** After a reload, JupyterLab no longer shows what a running cell sends. A search goes on here. */

import type { ICodeCellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';
import type { KernelMessage } from '@jupyterlab/services';

import { PROGRESS_KEY } from './messages';

const NOTE =
  'A search was under way when this notebook was saved. If it is still going, its progress ' +
  'returns in a moment. Otherwise run this cell again: what was measured is kept.';

interface IContent {
  data?: Record<string, string>;
  metadata?: Record<string, unknown>;
  transient?: { display_id?: string };
}

const codeCells = (notebook: INotebookModel) =>
  [...notebook.cells].filter((cell): cell is ICodeCellModel => cell.type === 'code');

/** Put words in the place of a saved progress panel, which would never move again. */
export function explainSavedProgress(notebook: INotebookModel): void {
  for (const { outputs } of codeCells(notebook)) {
    if (outputs.toJSON().some(output => PROGRESS_KEY in Object(output.metadata))) {
      outputs.clear();
      outputs.add({ output_type: 'display_data', data: { 'text/plain': NOTE }, metadata: {} });
    }
  }
}

/** The searches that were started before this page was, and that it has taken over. */
export class Orphans {
  private witnessed = new Set<string>();
  private adopted = new Map<string, { cell: ICodeCellModel; places: Map<string, number> }>();

  constructor(private notebook: INotebookModel) {}

  /** Show a message if it belongs to such a search, and say whether it does. */
  take(message: KernelMessage.IMessage): boolean {
    const request = (message.parent_header as { msg_id?: string }).msg_id ?? '';
    const content = message.content as IContent;
    if (message.header.msg_type === 'execute_input') {
      this.witnessed.add(request);
    }
    const owner = content.metadata?.[PROGRESS_KEY];
    if (owner && !this.witnessed.has(request) && !this.adopted.has(request)) {
      for (const cell of codeCells(this.notebook).filter(each => each.id === owner)) {
        cell.outputs.clear();
        this.adopted.set(request, { cell, places: new Map() });
      }
    }
    if (this.adopted.has(request)) {
      this.show(request, message);
    }
    return this.adopted.has(request);
  }

  private show(request: string, message: KernelMessage.IMessage): void {
    const { cell, places } = this.adopted.get(request)!;
    const { transient, ...content } = message.content as IContent;
    const type = message.header.msg_type;
    const output = { ...content, output_type: type.replace('update_', '') } as never;
    const id = transient?.display_id ?? message.header.msg_id;
    const place = places.get(id);
    if (place !== undefined) {
      cell.outputs.set(place, output);
    } else if (content.metadata?.[PROGRESS_KEY] || /^(display_data|stream|error)$/.test(type)) {
      places.set(id, cell.outputs.add(output) - 1);
    }
  }
}
