/* Files: reading the system's small ones, sparing the user's, and naming them in reports. */
#ifndef KB_BASE_FILES_H
#define KB_BASE_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* For the text files of /sys and /proc, any of which may be missing. The rest of the first line of
 * FOLDER/NAME that starts with `key`, without the blanks and colon that follow the key. An empty key gives
 * the first line. NULL if there is none; else the caller frees it. */
char *kb_sysfile_text(const char *folder, const char *name, const char *key);
/* The whole number that this text starts with, in decimal or with 0x. */
int64_t kb_sysfile_number(const char *folder, const char *name, const char *key, int64_t fallback);

/* All of a file, followed by a zero, allocated; or NULL. */
char *kb_file_read(const char *path, size_t *size);

/* Makes a folder, and those above it. False, with errno, unless it can then be written to. */
bool kb_folder_make(const char *path, mode_t mode);
/* With all that is in it. */
void kb_folder_remove(const char *path);

/* The files that this command reads are known by their inodes, so that no output replaces one by any name.
 * These ignore what isn't a regular file. "-" is standard input. Only the first thread may call them. */
void kb_inputs_add(const char *path);
void kb_inputs_add_stream(FILE *file);
bool kb_is_input(const char *path);

/* Absolute paths name their user and their machine's layout, so reports hold shorter ones. This is `text`,
 * allocated, with each absolute path in it as "./x", "../x" or "~/x", but for those in system folders such as
 * /usr. Such a path still works from the working folder. What lies in no folder of this machine is no path,
 * and stays. */
char *kb_paths_shortened(const char *text);
/* The same for text that is only read: system libraries, and files that share only the root with both the
 * working folder and home, go by their name. */
char *kb_paths_hidden(const char *text);
/* Each folder in this one is a copy of the working folder, so both of those write a path in it as "./x". The
 * name has no links in it, ends in a slash, and is borrowed. */
void kb_paths_set_copies(const char *folder);
/* With the home folder for a leading "~/". Allocated. */
char *kb_path_expanded(const char *path);

/* Each writes `lead` and then one word for a shell, unless that is NULL. The second shortens the paths in it,
 * and says $HOME, since a shell expands "~" only at the start of a word. */
void kb_write_shell_word(FILE *out, const char *lead, const char *word);
void kb_write_shell_paths(FILE *out, const char *lead, const char *word);

#endif
