"""`caloarena admin`: the organizers' and the operator's commands, run on the server."""
