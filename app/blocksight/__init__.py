"""Does a measurement show censorship, how, and how sure is that?"""
