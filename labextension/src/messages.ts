/** What the kernel and the extension say to each other. The kernel's side is notebook/messages.py. */

export const VERSION = 1;

/** The key of an Update in a display message's metadata, and of a Stamp in a cell's. */
export const KEY = 'dsagent';

/** The key of a Survey in an execute request's metadata. */
export const SURVEY_KEY = 'dsagent_live';

/** The key, in a display message's metadata, by which the kernel asks for a Survey. */
export const ASK_KEY = 'dsagent_ask';

/** The key, in the metadata of a search's progress, of the id of the cell that shows it. */
export const PROGRESS_KEY = 'dsagent_progress';

/** Kernel to notebook: cells to insert or rewrite, in the order in which they should stand. */
export interface IUpdate {
  v: number;
  id: string;
  /** The cell below which inserting starts. */
  anchor: string | null;
  /** Nothing is inserted below the first cell that matches this pattern. */
  above: string | null;
  /** Unedited cells that match this pattern, and that `cells` does not name, are deleted. */
  prune: string | null;
  /** The request that these cells answer. It is kept in their stamps. */
  origin: string | null;
  cells: IWrite[];
}

export interface IWrite {
  /** A pattern that recognises this cell by its text. With none, it is always inserted. */
  find: string | null;
  /** With none, the cell is only a landmark: what follows goes below it. */
  source: string | null;
  type: 'code' | 'markdown';
  /** An edited cell is rewritten only while it holds exactly this text. */
  replaces: string | null;
  /** The user asked for this: rewrite all but the first line, edited or not. */
  force: boolean;
  collapsed: boolean;
  /** Run the cell once it is written. */
  run: boolean;
  /** Scroll to the cell. */
  reveal: boolean;
  /** Who wrote a plan. It is kept in the stamp, and so outlasts the work folder. */
  author?: string;
}

/** Kept in the metadata of each cell that the extension wrote. */
export interface IStamp {
  v: number;
  written: string;
  origin: string | null;
  author?: string;
}

/** Notebook to kernel: the current text of every dsagent cell, run or not. */
export interface ISurvey {
  v: number;
  /** The last update applied. Run All surveys before any cell has run, so it can lag. */
  seen: string | null;
  /** The highest version among the cells' stamps, so that the kernel can refuse a newer one. */
  stamps: number;
  /** The extension also sends a Survey when cells change, and when it is asked for one. */
  follows: true;
  cells: { id: string; source: string; edited: boolean; origin: string | null; author?: string }[];
}
