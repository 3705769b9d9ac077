/* Absolute paths name their user and their machine's layout, so reports hold shorter ones. Every result is
 * allocated. */
#ifndef KB_BASE_PATHS_H
#define KB_BASE_PATHS_H

/* `text`, with each absolute path in it as "./x", "../x" or "~/x" where it can be. Such a path still works
 * from the working folder. What lies in no folder of this machine is no path, and stays. */
char *kb_paths_shortened(const char *text);
/* The same for text that is only read: system libraries, and files that have no such form, go by their name.
 */
char *kb_paths_hidden(const char *text);

/* With the home folder for a leading "~/". */
char *kb_path_expanded(const char *path);

#endif
