/* Ctrl-C, SIGTERM and SIGHUP set a flag, so that the run can stop and still write its report. */
#ifndef KB_BASE_SIGNALS_H
#define KB_BASE_SIGNALS_H

void kb_signals_catch(void);
/* Stops the run as that signal would, if it were one of these. */
void kb_interrupt(int number);
/* The signal's number, or 0. */
int kb_interrupted(void);
const volatile int *kb_interrupt_flag(void);

/* "SIGSEGV" */
const char *kb_signal_name(int number);

#endif
