/** Reading and writing a notebook's cells. */

import type { ICellModel } from '@jupyterlab/cells';
import type { INotebookModel } from '@jupyterlab/notebook';

import { IStamp, ISurvey, IUpdate, IWrite, KEY, VERSION } from './messages';

const OURS = /^\s*%%?dsagent(\s|$)/;

const text = (cell: ICellModel): string => cell.sharedModel.getSource();

function stamp(cell: ICellModel): IStamp | null {
  const found = cell.getMetadata(KEY) as IStamp | undefined;
  return found?.v === VERSION ? found : null;
}

const isEdited = (cell: ICellModel): boolean => stamp(cell)?.written !== text(cell);

const by = (author?: string) => (author ? { author } : {});

const isOurs = (cell: ICellModel): boolean => cell.type === 'code' && OURS.test(text(cell));

/** Whether the agent wrote this cell, in any version. */
export const isStamped = (cell: ICellModel): boolean => isOurs(cell) && !!cell.getMetadata(KEY);

export function survey(notebook: INotebookModel, seen: string | null): ISurvey {
  const ours = [...notebook.cells].filter(isOurs);
  const stamps = Math.max(0, ...ours.map(cell => Number(cell.getMetadata(KEY)?.v) || 0));
  const cells = ours.map(cell => ({
    id: cell.id,
    source: text(cell),
    edited: isEdited(cell),
    origin: stamp(cell)?.origin ?? null,
    ...by(stamp(cell)?.author)
  }));
  return { v: VERSION, seen, stamps, follows: true, cells };
}

/** Apply an update as one undo step, and return the id of the cell that each write came to. */
export function apply(notebook: INotebookModel, update: IUpdate): Map<IWrite, string> {
  const shared = notebook.sharedModel;
  // The notebook's own list lags behind until the transaction ends, so follow it here.
  const slots: (ICellModel | null)[] = [...notebook.cells];
  const find = (pattern: string | null, type = 'code'): number =>
    pattern === null ? -1 : slots.findIndex(cell => matches(cell, pattern, type));
  const placed = new Map<IWrite, string>();
  let cursor = slots.findIndex(cell => cell?.id === update.anchor);
  if (cursor < 0) {
    cursor = slots.length - 1;
  }

  // Without this, the undo manager merges changes made within half a second of each other.
  (shared as { undoManager?: { stopCapturing(): void } }).undoManager?.stopCapturing();
  shared.transact(() => {
    for (const write of update.cells) {
      const index = find(write.find, write.type);
      const existing = slots[index];
      if (existing) {
        cursor = index;
        rewrite(existing, write, update.origin);
        placed.set(write, existing.id);
      } else if (write.source !== null) {
        const limit = find(update.above);
        cursor = limit < 0 ? cursor + 1 : Math.min(cursor + 1, limit);
        placed.set(write, shared.insertCell(cursor, newCell(write, update.origin)).getId());
        slots.splice(cursor, 0, null);
      }
    }
    const kept = new Set(placed.values());
    for (let index = slots.length - 1; index >= 0 && update.prune !== null; index--) {
      const cell = slots[index];
      if (cell && matches(cell, update.prune, 'code') && !kept.has(cell.id) && !isEdited(cell)) {
        shared.deleteCell(index);
      }
    }
  });
  return placed;
}

function matches(cell: ICellModel | null, pattern: string, type: string): boolean {
  return cell?.type === type && new RegExp(pattern).test(text(cell));
}

function newCell(write: IWrite, origin: string | null) {
  const source = write.source ?? '';
  return {
    cell_type: write.type,
    source,
    metadata: {
      [KEY]: { v: VERSION, written: source, origin, ...by(write.author) },
      ...(write.collapsed ? { jupyter: { source_hidden: true } } : {}),
      // A cell with no outputs has nothing to distrust; one untrusted cell taints the notebook.
      ...(write.type === 'code' ? { trusted: true } : {})
    }
  };
}

function rewrite(cell: ICellModel, write: IWrite, origin: string | null): void {
  if (write.source === null) {
    return;
  }
  const current = text(cell);
  const edited = isEdited(cell);
  let source = current;
  if (write.force) {
    source = [current.trimStart().split('\n')[0], ...write.source.split('\n').slice(1)].join('\n');
  } else if (!edited || current === write.replaces) {
    source = write.source;
  }
  if (source !== current) {
    cell.sharedModel.setSource(source);
  }
  // What the user edited or chose stays marked as theirs.
  const old = stamp(cell);
  const { written, author } =
    edited || write.force ? { written: '', ...old } : { written: source, author: write.author };
  origin ??= old?.origin ?? null;
  cell.setMetadata(KEY, { v: VERSION, written, origin, ...by(author) });
}
