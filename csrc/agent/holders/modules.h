/* The job's modules: the script, the user's own and the libraries'. Between searches only hashes of their names and
 * their positions in sys.modules are kept. */
#ifndef LT_AGENT_MODULES_H
#define LT_AGENT_MODULES_H

#include "agent/python.h"

/* The length of sys.modules. */
size_t lt_modules_count(void);

/* Call at the start of a search, before the functions below. False if there is no memory for it. */
bool lt_modules_refresh(void);

/* `name` may be NULL, or any object. */
bool lt_is_users_module(py_object *name);

/* The dictionary of the module of that name, or NULL. */
py_object *lt_module_named(py_object *name);

typedef enum { LT_SCRIPTS, LT_USERS_OWN, LT_LIBRARIES } lt_module_set;
void lt_each_module(lt_module_set set, void (*callback)(py_object *globals));

#endif
